#include "worker/scan/parquet/page_store.h"

#include "common/base/file_io.h"
#include "common/base/tempfile.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

/* A multiple of every CPU's page size. */
constexpr size_t BLOCK_ALIGNMENT = 64 * KIB;

static size_t get_mapped_size(size_t size)
{
    return roundup(size + 1 + SUMAC_PADDING, BLOCK_ALIGNMENT);
}

static bool fail_store(const sumac_page_store *store, sumac_error *err)
{
    return sumac_fail_errno(err, "Raise --memory, or set --temp-dir to a directory with enough free space.",
                            "cannot store a large Parquet page in %s", store->temp_dir);
}

bool page_store_map_block(sumac_page_store *store, size_t size, sumac_stored_block *block, sumac_error *err)
{
    page_store_unmap_block(store, block);
    if (!store->is_open && (store->fd = tempfile_open(store->temp_dir, err)) < 0)
        return false;
    store->is_open = true;
    size_t mapped_size = get_mapped_size(size);
    off_t offset = (off_t)store->end_offset;
    if ((errno = posix_fallocate(store->fd, offset, (off_t)mapped_size)))
        return fail_store(store, err);
    char *data = mmap(nullptr, mapped_size, PROT_READ | PROT_WRITE, MAP_SHARED, store->fd, offset);
    if (data == MAP_FAILED)
        return fail_store(store, err);
    /* Read-ahead would create large folios, each of which becomes resident as a whole. */
    madvise(data, mapped_size, MADV_RANDOM);
    *block = (sumac_stored_block){data, size, store->end_offset};
    store->end_offset += mapped_size;
    store->block_count++;
    return true;
}

void page_store_unmap_block(sumac_page_store *store, sumac_stored_block *block)
{
    if (!block->data)
        return;
    size_t mapped_size = get_mapped_size(block->size);
    munmap(block->data, mapped_size);
    fallocate(store->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)block->file_offset,
              (off_t)mapped_size);
    if (--store->block_count == 0)
        store->end_offset = 0;
    *block = (sumac_stored_block){};
}

bool page_store_read(const sumac_page_store *store, const sumac_stored_block *block, size_t offset,
                     void *dest, size_t len, sumac_error *err)
{
    return file_read_exactly(store->fd, dest, len, block->file_offset + offset) || fail_store(store, err);
}

void page_store_close(sumac_page_store *store)
{
    if (store->is_open)
        close(store->fd);
    store->is_open = false;
}

void stored_block_evict(const sumac_stored_block *block)
{
    if (block->data)
        madvise(block->data, get_mapped_size(block->size), MADV_DONTNEED);
}
