#include "common/base/memory.h"

static void *check_allocation(void *block)
{
    if (!block)
        fatal_exit_out_of_memory();
    return block;
}

void *mem_alloc(size_t size)
{
    return check_allocation(malloc(MAX(size, 1)));
}

void *mem_calloc(size_t count, size_t item_size)
{
    return check_allocation(calloc(MAX(count, 1), MAX(item_size, 1)));
}

void *mem_realloc(void *block, size_t count, size_t item_size)
{
    return check_allocation(reallocarray(block, MAX(count, 1), MAX(item_size, 1)));
}

void *mem_reserve(void *items, size_t *capacity, size_t min_capacity, size_t item_size)
{
    if (min_capacity <= *capacity)
        return items;
    *capacity = MAX(min_capacity, MAX(*capacity * 2, 8));
    return mem_realloc(items, *capacity, item_size);
}
