/*
 * The output format interface. To add a format, define a sumac_output_format and list it in OUTPUT_FORMATS in
 * writer.c. Streaming formats implement `write`. Views receive packed rows, which the writer spools, and
 * render them in `finish`.
 */
#pragma once

#include "common/batch/encode.h"
#include "coordinator/output/sink.h"
#include "coordinator/output/spool.h"

typedef struct {
    sumac_result_schema schema;
    sumac_field *visible_fields; /* all fields except grouping_id */
    size_t visible_count;
    size_t *key_indexes; /* indexes of the keys in `visible_fields`, outermost first */
    size_t key_count;
    const char *title;
    sumac_output_sink sink;
    sumac_spool spool;
    size_t thread_count, memory_bytes; /* for `finish` */
    void *format_state;                /* set by the format's `begin` */
    bool has_rows;                     /* true if an earlier call wrote rows */
} sumac_result;

/* Returns the row's depth in the hierarchy: `key_count` minus the number of trailing rolled-up keys. */
static inline size_t result_get_row_depth(const sumac_result *result, const sumac_display_cell *cells)
{
    size_t depth = result->key_count;
    while (depth && cells[result->key_indexes[depth - 1]].kind == DISPLAY_ALL)
        depth--;
    return depth;
}

static inline size_t result_count_rolled_up_keys(const sumac_result *result, const sumac_display_cell *cells)
{
    size_t count = 0;
    for (size_t i = 0; i < result->key_count; i++)
        count += cells[result->key_indexes[i]].kind == DISPLAY_ALL;
    return count;
}

/* Returns the name of the measure in the visible field `index`. The columns of a pivot share their measures.
 */
static inline sumac_text result_get_measure_name(const sumac_result *result, size_t index)
{
    const sumac_result_schema *schema = &result->schema;
    return schema->is_pivot
               ? schema->pivot_measure_names[(index - result->key_count) % schema->pivot_measure_count]
               : result->visible_fields[index].name;
}

/* Any of the callbacks may be NULL. */
typedef struct {
    const char *name;
    const char *extensions[2];
    sumac_encoding encoding;
    bool is_binary;
    /* Fails if `result` exceeds the format's limits. Called before the job and after each spool append. */
    bool (*check)(const sumac_result *result, sumac_error *err);
    bool (*begin)(sumac_result *result, sumac_error *err);
    bool (*write)(sumac_result *result, sumac_text rows, sumac_error *err);
    bool (*finish)(sumac_result *result, sumac_error *err);
    void (*destroy)(sumac_result *result); /* called if `format_state` is set */
} sumac_output_format;

/* The fallback for a view that does not apply to the result. */
extern const sumac_output_format output_table;
