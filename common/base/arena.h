/* Bump allocator for objects that are freed together. A zeroed arena is empty. Not thread-safe. */
#pragma once

#include "common/base/error.h"
#include "common/base/text.h"

typedef struct sumac_arena_block sumac_arena_block;

typedef struct {
    char *next, *end;
    sumac_arena_block *blocks, *free_list;
    size_t total_bytes; /* total size of all blocks */
} sumac_arena;

void arena_grow(sumac_arena *arena, size_t size);

/* Returns `size` uninitialized bytes, aligned to 8 and followed by SUMAC_PADDING readable bytes. */
static inline void *arena_alloc(sumac_arena *arena, size_t size)
{
    size = (size + 7) & ~(size_t)7;
    if (UNLIKELY((uintptr_t)arena->end - (uintptr_t)arena->next <= size))
        arena_grow(arena, size);
    char *start = arena->next;
    arena->next += size;
    return start;
}

void *arena_calloc(sumac_arena *arena, size_t count, size_t item_size);
#define ARENA_NEW(arena, type) ((type *)arena_calloc(arena, 1, sizeof(type)))
#define ARENA_ARRAY(arena, type, count) ((type *)arena_calloc(arena, count, sizeof(type)))

/*
 * Appends a zeroed item to the `count` items of `items` and returns the array, which may have moved. The
 * array must have been built only by this function.
 */
void *arena_extend_array(sumac_arena *arena, void *items, size_t count, size_t item_size);
/* Appends a zeroed item to `items`, increments `count` and evaluates to the item's address. */
#define ARENA_PUSH(arena, items, count)                                                                      \
    ((items) = arena_extend_array(arena, items, count, sizeof *(items)), &(items)[(count)++])

/* Both return a NUL-terminated text whose `len` excludes the NUL. The copy of TEXT_NULL is TEXT_NULL. */
sumac_text arena_copy(sumac_arena *arena, sumac_text text);
sumac_text arena_printf(sumac_arena *arena, const char *format, ...) SUMAC_PRINTF(2);

/* Returns true if allocating `size` bytes would not increase `total_bytes`. */
bool arena_has_capacity(const sumac_arena *arena, size_t size);
/* Invalidates all allocations and retains all blocks for reuse. */
void arena_recycle(sumac_arena *arena);
/* Invalidates all allocations and retains at most one block for reuse. */
void arena_reset(sumac_arena *arena);
void arena_free(sumac_arena *arena);
