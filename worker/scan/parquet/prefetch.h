/* Fetches the used column chunks of a row group from a remote source, with one request for nearby chunks. */
#pragma once

#include "worker/scan/parquet/metadata.h"

/*
 * Sets `bytes[i]` to the padded contents of `chunks[i]`, in `arena`, if `is_used[i]`. Sets it to NULL if the
 * used chunks exceed `budget_bytes`.
 */
[[nodiscard]] bool parquet_prefetch_chunks(sumac_source *source, const sumac_column_chunk *chunks,
                                           const bool *is_used, size_t chunk_count, size_t budget_bytes,
                                           const char **bytes, sumac_arena *arena, sumac_error *err);
