/*
 * Holds the pages and dictionaries that exceed the scan's memory budget. Each is a mapped block of one
 * temporary file, so decoders read it like memory. Its owner evicts it after each step, which keeps the
 * resident part small.
 */
#pragma once

#include "common/base/error.h"
#include "common/base/text.h"

/* A value with only `temp_dir` set is empty. */
typedef struct {
    const char *temp_dir;
    bool is_open;
    int fd;
    uint64_t end_offset;
    size_t block_count;
    size_t free_dictionary_bytes; /* the memory that the row group's remaining dictionaries may use */
} sumac_page_store;

/* A zeroed block is unmapped. */
typedef struct {
    char *data; /* padded */
    size_t size;
    uint64_t file_offset;
} sumac_stored_block;

/* The bytes to write to a block between two evictions. */
constexpr size_t STORE_STEP_BYTES = MIB;

/* Replaces `*block` with one of `size` bytes. Its disk space is allocated, so no write to it can fail. */
[[nodiscard]] bool page_store_map_block(sumac_page_store *store, size_t size, sumac_stored_block *block,
                                        sumac_error *err);
/* Does nothing if `block` is unmapped. */
void page_store_unmap_block(sumac_page_store *store, sumac_stored_block *block);
/* Copies `len` bytes from `offset` in `block` without making them resident. */
[[nodiscard]] bool page_store_read(const sumac_page_store *store, const sumac_stored_block *block,
                                   size_t offset, void *dest, size_t len, sumac_error *err);
/* Requires that every block is unmapped. */
void page_store_close(sumac_page_store *store);

/* Removes `block` from the resident set. Its contents and address stay valid. Does nothing if it is unmapped.
 */
void stored_block_evict(const sumac_stored_block *block);
