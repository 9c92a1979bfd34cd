#include "proto/shm_pool.h"

#include "common/base/memory.h"
#include "common/base/sysinfo.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

constexpr size_t MAX_SLOTS = 1024;

typedef struct {
    atomic_bool is_reserved[MAX_SLOTS];
    char slots[];
} shm_file;

struct sumac_shm_pool {
    atomic_size_t reference_count;
    int fd;
    char path[FD_PATH_BYTES];
    shm_file *file;
    size_t slot_size, stride, slot_count;
};

static sumac_shm_pool *shm_pool_from_fd(int fd, size_t slot_size)
{
    sumac_shm_pool *pool = MEM_NEW(sumac_shm_pool);
    pool->reference_count = 1;
    pool->fd = fd;
    pool->slot_size = slot_size;
    pool->stride = roundup(slot_size + SUMAC_PADDING, (size_t)64);
    return pool;
}

static size_t compute_file_size(const sumac_shm_pool *pool, size_t slot_count)
{
    return sizeof(shm_file) + slot_count * pool->stride;
}

static void map_slots(sumac_shm_pool *pool, size_t slot_count)
{
    size_t size = compute_file_size(pool, slot_count);
    // NOLINTNEXTLINE(clang-analyzer-unix.StdCLibraryFunctions): `size` includes the header, so it is not 0
    pool->file = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, pool->fd, 0);
    pool->slot_count = pool->file == MAP_FAILED ? 0 : slot_count;
}

sumac_shm_pool *shm_pool_new(size_t slot_size, size_t budget_bytes)
{
    sumac_shm_pool *pool = shm_pool_from_fd(memfd_create("shm_pool", MFD_CLOEXEC), slot_size);
    size_t slot_count = MIN(budget_bytes / pool->stride, MAX_SLOTS);
    if (slot_count && sysinfo_get_fd_path(pool->fd, pool->path) &&
        ftruncate(pool->fd, (off_t)compute_file_size(pool, slot_count)) == 0)
        map_slots(pool, slot_count);
    return pool;
}

sumac_shm_pool *shm_pool_open(const char *path, size_t slot_size)
{
    sumac_shm_pool *pool = shm_pool_from_fd(open(path, O_RDWR | O_CLOEXEC), slot_size);
    off_t size = pool->fd < 0 ? 0 : lseek(pool->fd, 0, SEEK_END);
    if (size >= (off_t)compute_file_size(pool, 1))
        map_slots(pool, MIN(((size_t)size - sizeof(shm_file)) / pool->stride, MAX_SLOTS));
    return pool;
}

void shm_pool_release(sumac_shm_pool **pool)
{
    sumac_shm_pool *self = *pool;
    *pool = nullptr;
    if (!self || --self->reference_count)
        return;
    if (self->slot_count)
        munmap(self->file, compute_file_size(self, self->slot_count));
    if (self->fd >= 0)
        close(self->fd);
    free(self);
}

const char *shm_pool_get_path(const sumac_shm_pool *pool)
{
    return pool->slot_count ? pool->path : nullptr;
}

uint64_t shm_pool_get_offset(const sumac_shm_pool *pool, const char *slot)
{
    return (uint64_t)(slot - (const char *)pool->file);
}

/* Takes the lowest free slot, to minimize the number of resident pages. */
char *shm_pool_reserve_slot(sumac_shm_pool *pool)
{
    for (size_t i = 0; i < pool->slot_count; i++)
        if (!atomic_exchange(&pool->file->is_reserved[i], true))
            return pool->file->slots + i * pool->stride;
    return nullptr;
}

void shm_pool_release_slot(sumac_shm_pool *pool, const char *slot)
{
    pool->file->is_reserved[(size_t)(slot - pool->file->slots) / pool->stride] = false;
}

static void release_payload(void *slot, void *context)
{
    sumac_shm_pool *pool = context;
    shm_pool_release_slot(pool, slot);
    shm_pool_release(&pool);
}

sumac_payload *shm_pool_slot_to_payload(sumac_shm_pool *pool, uint64_t offset, size_t len)
{
    uint64_t slot_offset = offset - sizeof(shm_file), index = slot_offset / pool->stride;
    if (index >= pool->slot_count || slot_offset % pool->stride || len > pool->slot_size ||
        !pool->file->is_reserved[index])
        return nullptr;
    pool->reference_count++;
    return payload_wrap_bytes(pool->file->slots + slot_offset, len, release_payload, pool);
}
