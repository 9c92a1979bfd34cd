/* Stores compressed blocks in a temporary file, which the first write creates. Thread-safe. */
#pragma once

#include "common/base/buffer.h"

typedef struct sumac_spill_file sumac_spill_file;

typedef struct {
    uint64_t offset, compressed_len, len;
} sumac_spill_block;

/* Borrows `directory`. */
sumac_spill_file *spill_file_new(const char *directory);
/* Frees `*spill` and sets it to NULL. Does nothing if it is already NULL. */
void spill_file_destroy(sumac_spill_file **spill);

[[nodiscard]] bool spill_file_write(sumac_spill_file *spill, sumac_text bytes, sumac_spill_block *block,
                                    sumac_error *err);
/* Replaces the contents of `out` with the decompressed `block`. */
[[nodiscard]] bool spill_file_read(sumac_spill_file *spill, sumac_spill_block block, sumac_buffer *out,
                                   sumac_error *err);
/* Frees the disk space of `block` if the file system supports hole punching. */
void spill_file_release(sumac_spill_file *spill, sumac_spill_block block);
/* Returns the compressed size in bytes of all blocks written so far. */
uint64_t spill_file_get_size(sumac_spill_file *spill);
