/*
 * The sorted rows of one or more whole partitions, read in pages of BATCH_ROWS rows. They are borrowed
 * arrays, borrowed sort entries, or a copy of one partition, which spills. Not thread-safe.
 */
#pragma once

#include "common/exec/exec_context.h"
#include "common/exec/records.h"
#include "common/exec/window/code_sort.h"

/* What the operator's parts share. */
typedef struct {
    const sumac_window_pass *pass;
    sumac_window_operand *columns; /* the inputs of the pass, then the payload columns */
    size_t column_count;
    const sumac_time_rules *rules;
    const sumac_exec_context *exec;
    size_t max_frame_bytes; /* for the values of a frame that an aggregate stores */
} sumac_window_layout;

/* A record's payload is this header followed by its packed columns. */
typedef struct __attribute__((packed)) {
    uint32_t partition_len, peer_len; /* the lengths of the key's prefixes that identify each */
} sumac_window_record_header;

void window_pack_row(const sumac_window_layout *layout, const sumac_vector *columns, size_t row,
                     sumac_buffer *out);

/* The first row of a partition also starts a peer group. */
typedef enum : uint8_t { BOUNDARY_NONE, BOUNDARY_PEERS, BOUNDARY_PARTITION } sumac_boundary;

static inline sumac_boundary window_compare_records(const sumac_record *previous, const sumac_record *record)
{
    const sumac_window_record_header *a = (const void *)record_get_payload(previous).data,
                                     *b = (const void *)record_get_payload(record).data;
    if (a->peer_len == b->peer_len && memcmp(previous->bytes, record->bytes, a->peer_len) == 0)
        return BOUNDARY_NONE;
    return a->partition_len == b->partition_len &&
                   memcmp(previous->bytes, record->bytes, a->partition_len) == 0
               ? BOUNDARY_PEERS
               : BOUNDARY_PARTITION;
}

typedef struct {
    uint64_t first_row, last_use;
    size_t pin_count;
    sumac_vector *columns;
    uint8_t boundaries[BATCH_ROWS]; /* only in a copied partition */
    sumac_buffer bytes;
    sumac_arena arena;
} sumac_window_page;

typedef struct sumac_window_rows sumac_window_rows;

typedef struct {
    const sumac_vector *columns; /* in their original order */
    const sumac_permutation *permutation;
    const uint8_t *boundaries; /* a sumac_boundary for each sorted row */
    size_t first_row;          /* the start of a partition; the earlier sorted rows are omitted */
} sumac_window_arrays;

/* Borrows `arrays`. */
sumac_window_rows *window_rows_from_arrays(const sumac_window_layout *layout,
                                           const sumac_window_arrays *arrays);
/* Borrows `entries`. */
sumac_window_rows *window_rows_from_entries(const sumac_window_layout *layout,
                                            const sumac_sort_entry *entries, size_t count);
/* Returns an empty partition. */
sumac_window_rows *window_rows_new(const sumac_window_layout *layout);
/* Frees `*rows` and sets it to NULL. Does nothing if it is already NULL. */
void window_rows_destroy(sumac_window_rows **rows);

/* Returns true if `record` belongs to the partition `rows`, which is not empty. */
bool window_rows_accepts(const sumac_window_rows *rows, const sumac_record *record);
/* Copies `entries` to the end of the partition `rows`. */
[[nodiscard]] bool window_rows_append(sumac_window_rows *rows, const sumac_sort_entry *entries, size_t count,
                                      sumac_error *err);

/* Returns true if the bytes of cells stay valid after their page is unloaded. */
bool window_rows_has_stable_cells(const sumac_window_rows *rows);
uint64_t window_rows_get_count(const sumac_window_rows *rows);
/* Fails if a page could not be read. The values of such a page are arbitrary. */
[[nodiscard]] bool window_rows_check(const sumac_window_rows *rows, sumac_error *err);

/* A cursor keeps one page in memory. `page` is NULL until the first seek. */
typedef struct {
    sumac_window_rows *rows;
    sumac_window_page *page;
} sumac_window_cursor;

void window_cursor_load_page(sumac_window_cursor *cursor, uint64_t row);

/* Moves `cursor` to the page of `row`, and returns the index of `row` in that page. */
static inline size_t window_cursor_seek(sumac_window_cursor *cursor, uint64_t row)
{
    if (UNLIKELY(!cursor->page || row - cursor->page->first_row >= BATCH_ROWS))
        window_cursor_load_page(cursor, row);
    return row % BATCH_ROWS;
}

/* Returns the first row after `row` that starts a `boundary`, or the row count. */
uint64_t window_cursor_find_boundary(sumac_window_cursor *cursor, uint64_t row, sumac_boundary boundary);

/* Returns true if row `index` of `page` passes the FILTER of `call`. */
static inline bool window_page_is_selected(const sumac_window_page *page, size_t index,
                                           const sumac_window_call *call)
{
    return call->filter == WINDOW_NO_INPUT || page->columns[call->filter].words[index] == 1;
}

/* The results of one call for a batch. Texts and wide numbers are allocated in `arena`. */
typedef struct {
    sumac_type type;
    sumac_text *cells;
    int64_t *words;
    sumac_arena *arena;
} sumac_window_results;

/* Sets result `i` to a copy of `values` at `index`, or to NULL if `values` is NULL. */
static inline void window_results_set(const sumac_window_results *out, size_t i, const sumac_vector *values,
                                      size_t index)
{
    if (type_is_text(out->type))
        out->cells[i] = values ? arena_copy(out->arena, values->cells[index]) : TEXT_NULL;
    else if (values && out->type == TYPE_NUMBER && !number_is_narrow(values->words[index]))
        out->words[i] = number_copy(values->words[index], out->arena);
    else
        out->words[i] = values ? values->words[index] : WORD_NULL;
}
