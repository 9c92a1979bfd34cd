/*
 * An arena that continues in a mapped temporary file once it outgrows its share of memory. Its addresses stay
 * valid, but only the recently used pages of the file are resident, so it suits data that is read in order.
 */
#pragma once

#include "common/base/arena.h"

typedef struct sumac_paged_file sumac_paged_file;

/* Set the first two fields and zero the others. A zeroed arena never uses a file. */
typedef struct {
    const char *temp_dir;
    size_t max_heap_bytes;
    sumac_arena heap;
    sumac_paged_file *file;
} sumac_paged_arena;

/* Returns `size` zeroed bytes, aligned and padded as by arena_alloc. A failure is a fatal error. */
void *paged_arena_alloc(sumac_paged_arena *arena, size_t size);
/* Like arena_extend_array. */
void *paged_arena_extend_array(sumac_paged_arena *arena, void *items, size_t count, size_t item_size);
void paged_arena_free(sumac_paged_arena *arena);

void paged_file_count_access(sumac_paged_file *file, size_t size);

/* Call for each access to about `size` bytes. Evicts the file's pages every few MiB. Thread-safe. */
static inline void paged_arena_count_access(const sumac_paged_arena *arena, size_t size)
{
    if (arena->file)
        paged_file_count_access(arena->file, size);
}
