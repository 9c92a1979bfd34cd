/*
 * Memory allocation and fatal errors. No function returns NULL: on failure the process prints a message, runs
 * its exit handler and exits with SUMAC_EDATA. A worker's partition is then retried. Temporary files are
 * already unlinked.
 */
#pragma once

#include "common/base/fatal.h"
#include "common/base/macros.h"

#include <stdlib.h>

/* The caller releases the results with free(). */
void *mem_alloc(size_t size);
void *mem_calloc(size_t count, size_t item_size);
void *mem_realloc(void *block, size_t count, size_t item_size);

#define MEM_NEW(type) ((type *)mem_calloc(1, sizeof(type)))
#define MEM_ARRAY(type, count) ((type *)mem_calloc(count, sizeof(type)))

/* Grows `items` to at least `min_capacity` and returns it; it may have moved. New items are not zeroed. */
void *mem_reserve(void *items, size_t *capacity, size_t min_capacity, size_t item_size);
#define MEM_RESERVE(items, capacity, min_capacity)                                                           \
    ((items) = mem_reserve(items, &(capacity), min_capacity, sizeof *(items)))
