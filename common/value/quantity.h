/* Numbers with a unit: amounts of money, percentages, durations and sizes. */
#pragma once

#include "common/value/type_hints.h"

typedef struct {
    sumac_number value; /* the amount, the fraction, the seconds or the bytes */
    sumac_unit unit;
    bool is_unit_ambiguous; /* 5m and 2K, which are a duration and a size only in such a column */
    bool implies_point;     /* a leading $ or £ */
    sumac_text digits;      /* the first number in the text, without its sign */
} sumac_quantity;

static inline bool unit_is_money(sumac_unit unit)
{
    return unit >= UNIT_FIRST_CURRENCY;
}

/* Returns "percent", "duration", "size", or a currency's symbol or code. */
sumac_text unit_get_name(sumac_unit unit);

/*
 * Parses a number with any unit, or with none. `text` needs no padding. For NUMBER_AMBIGUOUS, sets every
 * field except `value`.
 */
sumac_number_status quantity_parse(sumac_text text, sumac_number_style style, sumac_quantity *quantity,
                                   sumac_arena *arena);
