/* Cell classification and the total order of values: numbers, times, text, then NULL. Bytes break ties. */
#pragma once

#include "common/value/vector.h"

/* Returns true if `cell` is NA, N/A, #N/A, NaN, null, None, \N or - in any case, spaces, or a zero date. */
bool cell_is_null_token(sumac_text cell);

typedef enum : uint8_t { CELL_NUMBER, CELL_TIME, CELL_TEXT, CELL_NULL } sumac_cell_kind;

typedef struct {
    sumac_cell_kind kind;
    bool is_ambiguous; /* `kind` is CELL_TEXT only because a number or date has two interpretations */
    int64_t word;      /* the parsed number or time */
    sumac_text text;
} sumac_sort_value;

/* Classifies `cell` and parses its value. Ordinary text takes a fast path. */
sumac_sort_value cell_classify(sumac_text cell, sumac_number_style style, const sumac_time_rules *rules,
                               sumac_arena *arena);
/* Classifies `cell` when its column's style is unknown: 12,5 is read as 12.5, and 1,234 as 1234. */
sumac_sort_value cell_classify_any_style(sumac_text cell, const sumac_time_rules *rules, sumac_arena *arena);
/*
 * Parses most of the `cells` that classify as times, on a fast path. Stores WORD_NULL for cells that need
 * cell_classify.
 */
void cells_classify_times(const sumac_text *cells, size_t count, const sumac_time_rules *rules,
                          sumac_time *times);
/*
 * Compares by kind, then by value. Different texts of one number or instant compare equal, so the caller
 * breaks the tie.
 */
int sort_value_compare(const sumac_sort_value *a, const sumac_sort_value *b);

typedef struct {
    bool is_descending, nulls_first;
} sumac_sort_direction;

/* No sort key starts with either byte, so they serve as sentinels before and after every value. */
constexpr int SORT_KEY_BEFORE = 0x00;
constexpr int SORT_KEY_AFTER = 0xff;

/*
 * Appends a compact sort key for the value at `row`. The memcmp order of keys is the order of values, with
 * ties between cells broken by their text. No key is a prefix of another, so keys can be concatenated.
 * TYPE_TEXT is ordered like TYPE_CELL.
 */
void sort_key_append(const sumac_vector *vector, size_t row, sumac_sort_direction direction,
                     const sumac_time_rules *rules, sumac_buffer *out);

/* Like sort_key_append, but different texts of one number or instant have the same key. */
void value_key_append(const sumac_vector *vector, size_t row, sumac_sort_direction direction,
                      const sumac_time_rules *rules, sumac_buffer *out);

/*
 * Stores a word for each of `count` values. If one value's key from value_key_append precedes another's, its
 * word is not greater; if the keys are equal, so are the words.
 */
void value_keys_compute_prefixes(const sumac_vector *vector, size_t count, sumac_sort_direction direction,
                                 const sumac_time_rules *rules, uint64_t *prefixes);

/*
 * Compares padded pivot column names in the order of values, except that digit runs within text compare
 * numerically.
 */
int cell_compare_natural(sumac_text a, sumac_text b, sumac_type_hints hints, const sumac_time_rules *rules);

typedef enum : uint8_t { CALENDAR_MONTHS, CALENDAR_WEEKDAYS } sumac_calendar_names;
/*
 * Returns the position of an English name or its abbreviation, from 1 for January or Monday, or 0 if `cell`
 * is not one of `names`.
 */
int cell_get_calendar_position(sumac_text cell, sumac_calendar_names names);

/*
 * Returns `values` with the ranks of its cells in `words` (see column_parse.h), if they appear to have any.
 * This makes sorting faster, and is required to order cells by the column's type, unit and number style,
 * and to sort the null tokens of a column without text as NULL.
 */
sumac_vector vector_attach_numbers(sumac_vector values, sumac_type_hints hints, size_t count,
                                   sumac_arena *arena);
