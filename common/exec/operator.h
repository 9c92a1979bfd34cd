/*
 * An operator transforms batches within one stage, between the scan and the sink. It is one file in
 * operators/ and one row of OPERATORS in plan.h. One thread uses an instance.
 */
#pragma once

#include "common/expr/evaluator.h"
#include "common/plan/scan_stats.h"

typedef struct {
    /* One for each plan column. A column is valid only if it is in the `is_live` of the batch's producer. */
    const sumac_column *columns;
    size_t row_count;     /* the length of each column, at most BATCH_ROWS */
    sumac_selection rows; /* the rows that no filter has removed */
    /* For each row, the scanned record that it came from, in ascending order. nullptr is the identity. */
    const uint16_t *source_rows;
} sumac_operator_batch;

/* The records of a scanned batch that produced a bad row. A zeroed value is empty. */
typedef struct {
    const sumac_error *
        *errors; /* the first error of each record, or nullptr; nullptr if there is none at all */
    sumac_arena arena;
} sumac_bad_records;

/* Everything referenced here outlives the operator. */
typedef struct {
    const sumac_plan *plan;
    const sumac_operator_plan *spec;
    const bool *is_live; /* for each plan column: a later operator or the sink reads it */
    size_t budget_bytes;
    sumac_bad_records *bad_records;
    uint64_t *unmatched_count; /* a join adds its rows without a match */
    sumac_scan_stats *stats;   /* of the current attempt */
    sumac_column *columns;     /* the array that operator_gather_rows fills */
} sumac_operator_context;

typedef struct {
    /* Returns true if `spec` is safe to execute. Its column and expression indexes are already in range. */
    bool (*is_valid)(const sumac_plan *plan, const sumac_operator_plan *spec);
    void *(*create)(const sumac_operator_context *context);
    /*
     * Starts on `input`, which stays valid until `next_batch` sets a `row_count` of 0, and may be abandoned
     * earlier. The same records may be passed again, so the output must depend on `input` alone.
     */
    void (*set_input)(void *state, const sumac_operator_batch *input);
    /* Produces the next rows, in input order. `output` is valid until the next call. */
    bool (*next_batch)(void *state, sumac_operator_batch *output, sumac_error *err);
    void (*destroy)(void *state);
    bool nulls_input_tokens; /* `input_columns` are read with their null tokens converted to NULL */
    bool reads_own_outputs;  /* `exprs` may read `output_columns`, so `is_valid` checks which do */
} sumac_operator_ops;

const sumac_operator_ops *operator_find_ops(sumac_operator_kind kind);

/* Returns true if every operator of `plan` is valid, and every column is produced before it is read. */
bool operators_are_valid(const sumac_plan *plan);
/*
 * Sets bit `1 << use` in `uses[column]` for each use of a column by the operators from `first_operator` on,
 * by WHERE and by the sink.
 */
void operators_collect_uses(const sumac_plan *plan, size_t first_operator, uint8_t *uses);

/*
 * Returns a batch whose row i is row `input_rows[i]` of `input`, with all rows selected. `*columns` receives
 * its column array, in which the caller fills the operator's `output_columns`.
 */
sumac_operator_batch operator_gather_rows(const sumac_operator_context *context,
                                          const sumac_operator_batch *input, const uint16_t *input_rows,
                                          size_t row_count, sumac_column **columns, sumac_arena *arena);

/* Records `cause` for the record that produced `row` of `batch`, unless that record already has an error. */
void bad_records_add(sumac_bad_records *bad_records, const sumac_operator_batch *batch, size_t row,
                     const sumac_error *cause);
/* Calls bad_records_add for each row that `eval` has rejected since it began `batch`. */
void bad_records_add_rejected(sumac_bad_records *bad_records, const sumac_operator_batch *batch,
                              const sumac_evaluator *eval);
