/*
 * Emulates mremap, which ThreadSanitizer does not intercept: it would report the next use of the old address
 * as a race.
 */
#include <string.h>
#include <sys/mman.h>

void *__wrap_mremap(void *pages, size_t size, size_t new_size, int flags)
{
    (void)flags;
    void *moved = mmap(nullptr, new_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (moved != MAP_FAILED) {
        memcpy(moved, pages, size < new_size ? size : new_size);
        munmap(pages, size);
    }
    return moved;
}
