/* Cell conversion: parses cells as numbers, times or booleans, and reports why a cell cannot be parsed. */
#pragma once

#include "common/expr/kernel.h"

/*
 * Returns the values of a column node for the call's rows. Allocates the result if it cannot reference the
 * column's data.
 */
sumac_values call_read_column(const sumac_call *call, const sumac_column *column);
/*
 * Parses computed strings as the call's type into call->words. If `is_lenient` is true, an unparsable string
 * becomes NULL without rejecting its row.
 */
void call_parse_texts(const sumac_call *call, const sumac_text *cells, bool is_lenient);
/*
 * Returns the column from which the text of `node` is derived, or NULL. Also returns NULL if a constant
 * argument ends in a period, since the query then supplies its own decimal separator.
 */
const sumac_expr_node *expr_find_source_column(const sumac_expr_pool *exprs, const sumac_expr_node *node);
/* Returns the number style of row `i` of the column that the call's text is cut from. */
sumac_number_style call_get_source_style(const sumac_call *call, size_t i);

/* cell_errors.c */
/* Rejects row `i` because `cell` is an ambiguous number or date. */
void call_reject_ambiguous(const sumac_call *call, size_t i, sumac_text cell);
/* Both reject row `i` with the reason why `cell` did not parse. If `is_lenient`, only ambiguity rejects it.
 */
void call_reject_number(const sumac_call *call, size_t i, sumac_text cell, sumac_number_style style,
                        const sumac_type_hints *hints, bool is_lenient);
void call_reject_time(const sumac_call *call, size_t i, sumac_text cell, const sumac_type_hints *hints,
                      bool is_lenient);

/* Returns a copy of the items at `indexes`, or `items` itself if `indexes` is NULL. */
const int64_t *gather_words(const int64_t *items, const uint16_t *indexes, size_t count, sumac_arena *arena);
const sumac_text *gather_cells(const sumac_text *items, const uint16_t *indexes, size_t count,
                               sumac_arena *arena);
