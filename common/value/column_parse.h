/* Parses a batch of a column's cells as its type hints direct. */
#pragma once

#include "common/value/quantity.h"
#include "common/value/vector.h"

/* Returns the column type of a vector's values. TYPE_CELL implies none. */
static inline sumac_column_type type_get_column_type(sumac_type type)
{
    static const sumac_column_type column_types[] = {[TYPE_TEXT] = COLUMN_TYPE_TEXT,
                                                     [TYPE_NUMBER] = COLUMN_TYPE_NUMBER,
                                                     [TYPE_TIME] = COLUMN_TYPE_TIMESTAMP,
                                                     [TYPE_DATE] = COLUMN_TYPE_DATE,
                                                     [TYPE_BOOL] = COLUMN_TYPE_BOOLEAN};
    return column_types[type];
}

/* Returns `rules` with the date order and the date format of `hints`, which must outlive the result. */
sumac_time_rules type_hints_get_time_rules(const sumac_type_hints *hints, const sumac_time_rules *rules);

/*
 * Parses a number that has the column's unit or is zero. Any other number is NUMBER_INVALID. `text` needs no
 * padding.
 */
sumac_number_status column_parse_number(sumac_text text, sumac_number_style style,
                                        const sumac_type_hints *hints, sumac_number *number,
                                        sumac_arena *arena);
/* Like number_parse_cells, but parses each cell as column_parse_number does. */
size_t column_parse_numbers(const sumac_text *cells, size_t count, sumac_number_style style,
                            const sumac_type_hints *hints, sumac_number *numbers, sumac_arena *arena);

/*
 * A cell's rank is a number that orders it within its column. For most columns it is the cell's numeric
 * value. Returns true for the others: times of day, addresses, and dates that only `hints` can resolve.
 */
bool type_hints_has_ordinal_ranks(const sumac_type_hints *hints);
bool type_hints_has_ranked_dates(const sumac_type_hints *hints);

/* Returns true if the column's cells cannot be ordered without their ranks. */
static inline bool type_hints_needs_ranks(const sumac_type_hints *hints)
{
    return hints->unit != UNIT_NONE || type_hints_has_ordinal_ranks(hints);
}

/* Stores the rank of each cell, or WORD_NULL. Returns the number of non-NULL cells that have no rank. */
size_t column_parse_ranks(const sumac_text *cells, size_t count, sumac_number_style style,
                          const sumac_type_hints *hints, sumac_number *ranks, sumac_arena *arena);
/* Returns the rank of `text` as a COLUMN_TYPE_TIME_OF_DAY or COLUMN_TYPE_IP, or WORD_NULL if it is not one.
 */
sumac_number cell_parse_ordinal(sumac_text text, sumac_column_type type, sumac_arena *arena);
