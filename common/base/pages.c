#include "common/base/pages.h"

#include "common/base/fatal.h"

#include <sys/mman.h>

constexpr size_t HUGE_PAGE_BYTES = 2 * MIB;

static size_t huge_page_threshold = SIZE_MAX;

void mem_configure_huge_pages(size_t budget_bytes)
{
    huge_page_threshold = budget_bytes >= 64 * HUGE_PAGE_BYTES ? HUGE_PAGE_BYTES / 4 : SIZE_MAX;
}

bool mem_uses_huge_pages(size_t size)
{
    return size >= huge_page_threshold;
}

/* Rounds a large `size` up to whole huge pages, which the kernel aligns and mremap does not split. */
static size_t round_mapping_size(size_t size)
{
    return size >= HUGE_PAGE_BYTES / 4 ? roundup(size, HUGE_PAGE_BYTES) : size;
}

static void *prepare_mapping(void *pages, size_t size)
{
    if (pages == MAP_FAILED)
        fatal_exit_out_of_memory();
    if (size >= HUGE_PAGE_BYTES / 4)
        madvise(pages, round_mapping_size(size), mem_uses_huge_pages(size) ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
    return pages;
}

void *mem_map(size_t size)
{
    return prepare_mapping(
        mmap(nullptr, round_mapping_size(size), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
        size);
}

void *mem_remap(void *pages, size_t size, size_t new_size)
{
    if (pages && mem_uses_huge_pages(size) == mem_uses_huge_pages(new_size))
        return prepare_mapping(
            mremap(pages, round_mapping_size(size), round_mapping_size(new_size), MREMAP_MAYMOVE), new_size);
    void *new_pages = mem_map(new_size);
    if (pages)
        memcpy(new_pages, pages, size);
    mem_unmap(pages, size);
    return new_pages;
}

void mem_unmap(void *pages, size_t size)
{
    if (pages)
        munmap(pages, round_mapping_size(size));
}
