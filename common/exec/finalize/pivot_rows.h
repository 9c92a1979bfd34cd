/*
 * Assembles pivot rows from fragments that arrive sorted by row. The layout of a fragment is:
 *
 *     grouping set        varint
 *     row key             packed text
 *     zero or more cells, each:
 *         header          varint: value ID << 1, with bit 0 set if the cell fails HAVING
 *         measures        packed values
 *         order terms     packed values; only for PIVOT_TOTAL_ID, and only terms that are expressions
 */
#pragma once

#include "common/exec/finalize/ordering.h"
#include "common/exec/finalize/pivot_columns.h"
#include "common/exec/records.h"

static inline void pack_value(sumac_buffer *out, const sumac_vector *values, size_t row)
{
    if (type_is_text(values->type))
        pack_text(out, values->cells[row]);
    else if (values->type == TYPE_NUMBER && !number_is_narrow(values->words[row]))
        pack_number(out, values->words[row]);
    else
        pack_word(out, (uint64_t)values->words[row]);
}

typedef struct sumac_pivot_rows sumac_pivot_rows;

/* Borrows all arguments. Fails if an order term names a column that is not in `layout`. */
[[nodiscard]] sumac_pivot_rows *pivot_rows_new(const sumac_plan *plan, const sumac_pivot_layout *layout,
                                               sumac_ordering *ordering, size_t thread_index,
                                               sumac_error *err);
/* Sets *rows to NULL; idempotent. */
void pivot_rows_destroy(sumac_pivot_rows **rows);

/* Assembles the rows of one sorted run. All fragments of a row have the same sort key. */
[[nodiscard]] bool pivot_rows_add_run(sumac_pivot_rows *rows, const sumac_sort_entry *entries, size_t count,
                                      sumac_error *err);
