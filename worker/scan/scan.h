/*
 * The scan interface: opens a slice of an input with a projection and a predicate, then returns batches of
 * vectors. The line formats share text_scan_new. Any other format sets `create_scan` in its
 * sumac_input_format.
 */
#pragma once

#include "common/io/path_columns.h"
#include "common/plan/time_filter.h"
#include "worker/scan/reader.h"

/* What a scan may use for data whose size the file determines. */
typedef struct {
    size_t memory_bytes;
    const char *temp_dir; /* takes what exceeds `memory_bytes` */
} sumac_scan_resources;

/* Everything referenced here outlives the scan. */
typedef struct sumac_scan_request {
    /* The predicate is `plan->where`. A scan may skip rows that cannot satisfy it, if the plan has no
     * operator. */
    const sumac_plan *plan;
    const sumac_text *projection;   /* the names of the columns to read */
    const uint32_t *column_indexes; /* for each of those, its index in `plan->columns` */
    size_t projection_count;
    sumac_scan_resources resources;
    sumac_expr bounded_time; /* the time whose range the cache records, or EXPR_NONE */
    sumac_path_columns
        path_columns; /* of the current input; the predicate sees these, not the file's values */
} sumac_scan_request;

/* Valid until the next read. The fields after `columns` are those of sumac_record_batch. */
typedef struct {
    /*
     * One for each projected name, with the type that the input's schema declares. A column that the input
     * lacks has TYPE_CELL and is NULL.
     */
    const sumac_vector *columns;
    size_t row_count;
    bool needs_utf8_check;
    const sumac_error *record_error;
    bool is_end;
} sumac_scan_batch;

typedef struct sumac_scan sumac_scan;

/* An implementation embeds this struct as its first member. Each callback has the contract of its counterpart
 * in reader.h. */
struct sumac_scan {
    bool (*open)(sumac_scan *scan, const sumac_slice *slice, sumac_error *err);
    bool (*read_batch)(sumac_scan *scan, sumac_scan_batch *batch, sumac_error *err);
    sumac_raw_record (*get_raw_record)(sumac_scan *scan, size_t row);
    sumac_extent (*get_extent)(const sumac_scan *scan);
    /* Optional: only a format with open-ended schemas needs it. */
    bool (*has_seen_column)(const sumac_scan *scan, size_t projection_index);
    void (*destroy)(sumac_scan *scan);
    /*
     * A scan that may skip rows sets these for each slice. If `has_all_times`, `times` covers the
     * `bounded_time` of every row so far, and its column may be left NULL. Otherwise `times` covers only the
     * skipped rows.
     */
    bool has_all_times;
    const sumac_time_stats *times;
};

sumac_scan *text_scan_new(const sumac_scan_request *request);
