#include "common/base/arena.h"

#include "common/base/memory.h"
#include "common/base/pages.h"

#include <stdarg.h>
#include <stdio.h>

struct sumac_arena_block {
    sumac_arena_block *next;
    size_t size;
    char bytes[];
};

/*
 * Block sizes double up to a huge page. Blocks of that size use mmap, so freeing them reduces resident
 * memory.
 */
constexpr size_t MIN_BLOCK_BYTES = 4 * KIB;
constexpr size_t MMAP_BLOCK_BYTES = 2 * MIB;

static void set_current_block(sumac_arena *arena, sumac_arena_block *block)
{
    arena->blocks = block;
    arena->next = block->bytes;
    arena->end = (char *)block + block->size - SUMAC_PADDING;
}

static size_t get_min_block_size(size_t size)
{
    return sizeof(sumac_arena_block) + size + 2 * sizeof(uint64_t) + SUMAC_PADDING;
}

static bool has_free_block(const sumac_arena *arena, size_t size)
{
    return arena->free_list && arena->free_list->size >= get_min_block_size(size);
}

bool arena_has_capacity(const sumac_arena *arena, size_t size)
{
    return (uintptr_t)arena->end - (uintptr_t)arena->next > size + sizeof(uint64_t) ||
           has_free_block(arena, size);
}

void arena_grow(sumac_arena *arena, size_t size)
{
    sumac_arena_block *block = arena->free_list;
    if (has_free_block(arena, size)) {
        arena->free_list = block->next;
    } else {
        size_t default_size = mem_uses_huge_pages(2 * arena->total_bytes)
                                  ? MMAP_BLOCK_BYTES
                                  : MIN(MAX(arena->total_bytes, MIN_BLOCK_BYTES), MMAP_BLOCK_BYTES);
        size_t block_size = MAX(default_size, get_min_block_size(size));
        block = block_size >= MMAP_BLOCK_BYTES ? mem_map(block_size) : mem_alloc(block_size);
        block->size = block_size;
        arena->total_bytes += block_size;
    }
    block->next = arena->blocks;
    set_current_block(arena, block);
}

void *arena_calloc(sumac_arena *arena, size_t count, size_t item_size)
{
    size_t bytes;
    if (ckd_mul(&bytes, count, item_size))
        fatal_exit_out_of_memory();
    return memset(arena_alloc(arena, bytes), 0, bytes);
}

void *arena_extend_array(sumac_arena *arena, void *items, size_t count, size_t item_size)
{
    bool is_full = (count & (count - 1)) == 0; /* the capacity is a power of two */
    if (is_full) {
        void *new_items = arena_alloc(arena, MAX(count * 2, 1) * item_size);
        items = count ? memcpy(new_items, items, count * item_size) : new_items;
    }
    memset((char *)items + count * item_size, 0, item_size);
    return items;
}

sumac_text arena_copy(sumac_arena *arena, sumac_text text)
{
    if (text_is_null(text))
        return text;
    char *copy = arena_alloc(arena, text.len + 1);
    if (text.len)
        memcpy(copy, text.data, text.len);
    copy[text.len] = '\0';
    return (sumac_text){copy, text.len};
}

sumac_text arena_printf(sumac_arena *arena, const char *format, ...)
{
    va_list args, args_copy;
    va_start(args, format);
    va_copy(args_copy, args);
    size_t len = (size_t)vsnprintf(nullptr, 0, format, args);
    char *text = arena_alloc(arena, len + 1);
    vsnprintf(text, len + 1, format, args_copy);
    va_end(args_copy);
    va_end(args);
    return (sumac_text){text, len};
}

static void free_blocks(sumac_arena_block *block)
{
    while (block) {
        sumac_arena_block *next = block->next;
        if (block->size >= MMAP_BLOCK_BYTES)
            mem_unmap(block, block->size);
        else
            free(block);
        block = next;
    }
}

void arena_recycle(sumac_arena *arena)
{
    sumac_arena_block **tail = &arena->blocks;
    while (*tail)
        tail = &(*tail)->next;
    *tail = arena->free_list;
    *arena = (sumac_arena){.free_list = arena->blocks, .total_bytes = arena->total_bytes};
}

void arena_reset(sumac_arena *arena)
{
    sumac_arena_block *retained = arena->blocks;
    if (!retained || retained->size > MMAP_BLOCK_BYTES) {
        arena_free(arena);
        return;
    }
    free_blocks(retained->next);
    free_blocks(arena->free_list);
    retained->next = arena->free_list = nullptr;
    arena->total_bytes = retained->size;
    set_current_block(arena, retained);
}

void arena_free(sumac_arena *arena)
{
    free_blocks(arena->blocks);
    free_blocks(arena->free_list);
    *arena = (sumac_arena){};
}
