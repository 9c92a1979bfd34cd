/* The scan statistics of an attempt, which it sends as its last frame. */
#pragma once

#include "common/agg/cardinality.h"
#include "common/plan/plan.h"
#include "common/plan/time_filter.h"

/* A record's location in a partition: its slice, and its line offset from that slice's first record. */
typedef struct {
    uint64_t slice_index, line_offset;
} sumac_record_location;

typedef struct {
    uint64_t null_token_count; /* null tokens that were read as NULL */
    bool is_present;           /* at least one row had the field */
    bool has_text; /* a cell was not a number, time or null token, although the sample had no such cell */
    sumac_record_location text_location;
    sumac_text text; /* the first such cell */
} sumac_column_stats;

typedef enum : uint8_t {
    STOP_NONE,
    STOP_RECORD_ERROR, /* `error` applies to the record at `stop_location` */
    STOP_INPUT_ERROR,  /* `error` applies to the whole input of the slice in `stop_location` */
} sumac_stop_reason;

typedef struct {
    sumac_arena arena;
    uint64_t row_count, bad_row_count; /* valid and skipped records */
    uint64_t selected_row_count;       /* after unpivot and where */
    sumac_column_stats *columns;
    uint64_t *unmatched_counts; /* for each operator: the rows for which a join found no match */
    sumac_cardinality pivot_values;
    sumac_time_stats times; /* with --cache, of the time that WHERE bounds; a merge replaces them */
    sumac_stop_reason stop_reason;
    sumac_record_location stop_location;
    sumac_error error;
} sumac_scan_stats;

/* Resets `stats`, which is zero-initialized or previously used. The caller frees `stats->arena`. */
void scan_stats_reset(sumac_scan_stats *stats, const sumac_plan *plan);
void scan_stats_pack(const sumac_scan_stats *stats, const sumac_plan *plan, sumac_buffer *out);
/*
 * Merges the packed statistics of a later attempt into `stats`. A location that `stats` already has is not
 * overwritten. Slice indexes must be less than `slice_count`.
 */
[[nodiscard]] bool scan_stats_merge(sumac_scan_stats *stats, const sumac_plan *plan, sumac_text packed,
                                    size_t slice_count, sumac_error *err);

/* Returns true if the distinct pivot values exceed the plan's `column_limit`. */
bool scan_stats_exceeds_pivot_limit(const sumac_scan_stats *stats, const sumac_plan *plan);

/* A FRAME_REJECTS frame is a sequence of these records. */
typedef struct {
    sumac_record_location location;
    sumac_text reason, text;
} sumac_reject;

void pack_reject(sumac_buffer *out, const sumac_reject *reject);
sumac_reject unpack_reject(sumac_cursor *in, size_t slice_count);
