/*
 * Encodes result rows as bytes. Workers encode the rows of streaming jobs, and coordinator threads all
 * others.
 */
#pragma once

#include "common/batch/batch.h"

typedef enum : uint8_t {
    ENCODING_CSV,
    ENCODING_TSV,
    ENCODING_JSONL,
    ENCODING_PACKED,  /* tagged cells, which the human-readable output formats decode */
    ENCODING_BATCHES, /* the typed batches of batch.h, for later stages and columnar formats */
} sumac_encoding;

typedef enum : uint8_t {
    ROLE_KEY,
    ROLE_MEASURE,
    ROLE_GROUPING_ID, /* omitted from the human-readable output formats */
    ROLE_HIDDEN,      /* in a stage's result: the next stage can name it, but `*` omits it */
} sumac_field_role;

typedef struct {
    sumac_text name;
    sumac_type type;
    sumac_field_role role;
    sumac_type_hints hints;
    sumac_text nested_hints; /* for the next stage; see nested_hints.h */
    uint64_t key_bit;        /* set in the rollup mask of rows that are subtotals over this column; or 0 */
    bool is_total;           /* true for the (all) column of a pivot */
    sumac_number bin_width;  /* of a histogram key, whose values are lower edges; otherwise 0 */
} sumac_field;

typedef enum : uint8_t {
    LAYOUT_FLAT,
    LAYOUT_ROLLUP,
    LAYOUT_SETS /* a cube, or any other grouping sets */
} sumac_result_layout;

/* The columns of a result. */
typedef struct {
    const sumac_field *fields;
    size_t field_count;
    sumac_result_layout layout;
    /* if true, a rolled-up key is (all) in every encoding; otherwise it is NULL except in ENCODING_PACKED */
    bool is_pivot;
    size_t pivot_measure_count; /* the number of measures whose columns alternate in a pivot */
    const sumac_text *pivot_measure_names;
    sumac_text pivot_key_name; /* of the keys whose values are the pivot's columns */
    const sumac_zone *zone;
} sumac_result_schema;

typedef struct sumac_encoder sumac_encoder;

/* Borrows `schema`. An encoder is not thread-safe. */
sumac_encoder *encoder_new(const sumac_result_schema *schema, sumac_encoding encoding);
/* Frees `*encoder` and sets it to NULL. Does nothing if it is already NULL. */
void encoder_destroy(sumac_encoder **encoder);

/*
 * Appends `row_count` rows, at most BATCH_ROWS, to `out`. `columns` has one vector for each field.
 * `rollup_masks` holds each row's mask, and `row_ends` receives the length of `out` after each row. Either
 * may be NULL. With `row_ends`, the rows can be reordered, and must pass through encoder_finish_rows.
 */
void encoder_append(sumac_encoder *encoder, const sumac_vector *columns, const uint64_t *rollup_masks,
                    size_t row_count, sumac_buffer *out, size_t *row_ends);

/* Returns the bytes to write for the padded, concatenated `rows`. This and the next result last until the
 * next call. */
sumac_text encoder_finish_rows(sumac_encoder *encoder, sumac_text rows);
/* Returns the rows from `first_row` up to `end_row` of `rows`, which are ready to write. */
sumac_text encoder_slice_rows(sumac_encoder *encoder, sumac_text rows, uint64_t first_row, uint64_t end_row);

/*
 * Decodes and removes the first batch of the padded `*bytes`, which have ENCODING_BATCHES. Text points into
 * `*bytes`. Returns false if the batch is truncated or corrupt.
 */
[[nodiscard]] bool batch_unpack(const sumac_result_schema *schema, sumac_text *bytes,
                                sumac_column_batch *batch, sumac_arena *arena);

/* Appends the CSV or TSV header line. */
void encode_header(const sumac_result_schema *schema, sumac_encoding encoding, sumac_buffer *out);
