/*
 * --cache for one stage. An entry is the log of one input's attempts: their frames and their commits. A hit
 * stages the same frames in the collector and commits them in input order, so the result, the notes and the
 * errors are those of a scan.
 */
#pragma once

#include "common/cache/directory.h"
#include "coordinator/job/catalog.h"
#include "coordinator/job/collect/collector.h"

typedef struct sumac_input_cache sumac_input_cache;

/* What a committed attempt adds to its input, besides its frames. */
typedef struct {
    uint64_t partition_index, line_count, repeated_header_count;
} sumac_attempt_extent;

typedef struct {
    uint64_t attempt_id;
    sumac_attempt_extent extent; /* `partition_index` is the one that its frames were computed with */
} sumac_cached_attempt;

typedef struct {
    uint64_t cached_file_count, skipped_file_count;
} sumac_cache_stats;

/* Borrows all arguments. Identifies the inputs, which hashes the files that the cache has not seen. */
[[nodiscard]] sumac_input_cache *input_cache_new(const sumac_cache *directory, const sumac_plan *plan,
                                                 sumac_catalog *catalog, sumac_collector *collector,
                                                 sumac_error *err);
/* Deletes the unfinished entries. Sets *cache to NULL; idempotent. */
void input_cache_destroy(sumac_input_cache **cache);

/* Stages the frames of every usable entry, and sets `is_cached` in its catalog entry. Adds to `stats`. */
[[nodiscard]] bool input_cache_load_entries(sumac_input_cache *cache, uint64_t *next_attempt_id,
                                            sumac_cache_stats *stats, sumac_error *err);
/* Returns the staged attempts of an input, in commit order. */
const sumac_cached_attempt *input_cache_get_attempts(const sumac_input_cache *cache, size_t input_index,
                                                     size_t *count);

uint64_t input_cache_get_footer_line_count(const sumac_input_cache *cache, size_t input_index);

/* These record the scan of an input that was not loaded. Call the second after the collector's commit. */
void input_cache_record_frame(sumac_input_cache *cache, size_t input_index, uint64_t attempt_id,
                              const sumac_frame *frame);
void input_cache_record_commit(sumac_input_cache *cache, size_t input_index, uint64_t attempt_id,
                               sumac_attempt_extent extent);
void input_cache_record_footer_lines(sumac_input_cache *cache, size_t input_index, uint64_t line_count);
/* Discards what was recorded of an input, because it has changed. */
void input_cache_abandon_entry(sumac_input_cache *cache, size_t input_index);
/* Publishes the entry of an input whose partitions have all committed. */
void input_cache_publish_entry(sumac_input_cache *cache, size_t input_index);
