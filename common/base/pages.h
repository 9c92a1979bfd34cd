/* Anonymous memory mappings. A failed mapping is a fatal error. */
#pragma once

#include "common/base/macros.h"

/*
 * Enables huge pages if `budget_bytes` is large enough. They are much faster, but become fully resident on
 * first access. Call once the memory budget is known.
 */
void mem_configure_huge_pages(size_t budget_bytes);
/* Returns true if a mapping of `size` bytes uses huge pages. */
bool mem_uses_huge_pages(size_t size);
/* Zeroed anonymous mappings. They can only grow, and mem_unmap returns the pages to the kernel at once. */
void *mem_map(size_t size);
void *mem_remap(void *pages, size_t size, size_t new_size);
void mem_unmap(void *pages, size_t size);
