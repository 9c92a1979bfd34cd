#include "common/base/paged_arena.h"

#include "common/base/memory.h"
#include "common/base/tempfile.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

constexpr size_t EVICTION_INTERVAL_BYTES = MIB;
constexpr size_t MIN_MAPPING_BYTES = 4 * MIB;

typedef struct {
    char *start;
    size_t size;
} file_mapping;

struct sumac_paged_file {
    int fd;
    size_t size;
    char *next, *end;
    file_mapping *mappings;
    size_t mapping_count;
    atomic_size_t accessed_bytes;
};

void paged_file_count_access(sumac_paged_file *file, size_t size)
{
    if (atomic_fetch_add(&file->accessed_bytes, size) < EVICTION_INTERVAL_BYTES)
        return;
    file->accessed_bytes = 0;
    for (size_t i = 0; i < file->mapping_count; i++)
        madvise(file->mappings[i].start, file->mappings[i].size, MADV_DONTNEED);
}

/* Allocates the disk space first, because a store to a hole in a full file system raises SIGBUS. */
static void add_mapping(sumac_paged_arena *arena, size_t min_size)
{
    sumac_paged_file *file = arena->file;
    size_t size = roundup(MAX(min_size + SUMAC_PADDING, file->size / 8), MIN_MAPPING_BYTES);
    if ((errno = posix_fallocate(file->fd, (off_t)file->size, (off_t)size))) {
        sumac_error err;
        sumac_fail_errno(&err, nullptr, "cannot spill to %s", arena->temp_dir);
        fatal_exit(err.message, "Free disk space there, or specify another directory with --temp-dir.");
    }
    char *start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file->fd, (off_t)file->size);
    if (start == MAP_FAILED)
        fatal_exit_out_of_memory();
    *ARENA_PUSH(&arena->heap, file->mappings, file->mapping_count) = (file_mapping){start, size};
    file->size += size;
    file->next = start;
    file->end = start + size - SUMAC_PADDING;
}

void *paged_arena_alloc(sumac_paged_arena *arena, size_t size)
{
    if (!arena->file) {
        if (!arena->temp_dir || arena->heap.total_bytes + size <= arena->max_heap_bytes)
            return arena_calloc(&arena->heap, size, 1);
        sumac_error err;
        arena->file = ARENA_NEW(&arena->heap, sumac_paged_file);
        if ((arena->file->fd = tempfile_open(arena->temp_dir, &err)) < 0)
            fatal_exit(err.message, err.hint);
    }
    sumac_paged_file *file = arena->file;
    size = roundup(size, sizeof(uint64_t));
    if ((uintptr_t)file->end - (uintptr_t)file->next <= size)
        add_mapping(arena, size);
    paged_file_count_access(file, size);
    file->next += size;
    return file->next - size;
}

void *paged_arena_extend_array(sumac_paged_arena *arena, void *items, size_t count, size_t item_size)
{
    paged_arena_count_access(arena, item_size);
    if (count & (count - 1)) /* the capacity is a power of two */
        return items;
    char *new_items = paged_arena_alloc(arena, MAX(2 * count, 1) * item_size);
    for (size_t offset = 0; offset < count * item_size; offset += item_size) {
        memcpy(new_items + offset, (char *)items + offset, item_size);
        paged_arena_count_access(arena, 2 * item_size);
    }
    return new_items;
}

void paged_arena_free(sumac_paged_arena *arena)
{
    const sumac_paged_file *file = arena->file;
    for (size_t i = 0; file && i < file->mapping_count; i++)
        munmap(file->mappings[i].start, file->mappings[i].size);
    if (file)
        close(file->fd);
    arena_free(&arena->heap);
    arena->file = nullptr;
}
