/* File fingerprints. With the size and mtime, a fingerprint verifies that two hosts read the same file. */
#pragma once

#include "common/io/source.h"

/* Hashes the first and last 4 KiB of `source`. */
[[nodiscard]] bool source_compute_fingerprint(sumac_source *source, uint64_t *fingerprint, sumac_error *err);

/*
 * Sets `input->listed_fingerprint`, by which source_from_file distinguishes an append from a rewrite.
 * `input_count` is the size of the listing: opening every file of a long one would be slow, so there it skips
 * the files that nothing seems to be writing. Ignores errors, which recur when the job opens the file.
 */
void input_record_fingerprint(sumac_input *input, size_t input_count);
/* Hashes the first and last 4 KiB of the first `size` bytes of `fd`. Returns 0 if they cannot be read. */
uint64_t file_compute_fingerprint(int fd, uint64_t size);
