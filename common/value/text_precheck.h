/* A fast pre-check that distinguishes most text from numbers and times without parsing it. */
#pragma once

#include "common/value/digits.h"
#include "common/value/time.h"

#define UNICODE_MINUS TEXT("\u2212")

/* Returns false only if no number without a unit starts with `byte`. */
static inline bool may_start_number(char byte)
{
    return ((unsigned char)byte <= '9') | (byte == UNICODE_MINUS.data[0]);
}

/* Matches MySQL's 0000-00-00, with or without a time of day. */
static inline bool cell_is_zero_date(sumac_text cell)
{
    const sumac_text zero_date = TEXT("0000-00-00");
    return text_starts_with(cell, zero_date) &&
           (cell.len == zero_date.len || cell.data[zero_date.len] == ' ' || cell.data[zero_date.len] == 'T');
}

/* Returns true if `letter`, in either case, is in `letters`. Constant `letters` compile to one mask test. */
ALWAYS_INLINE bool is_letter_in_set(char letter, const char *letters)
{
    uint32_t mask = 0;
#pragma GCC unroll 16
    for (size_t i = 0; i < strlen(letters); i++)
        mask |= 1U << (letters[i] - 'a');
    unsigned index = (unsigned)((letter | 0x20) - 'a');
    return (index < 26) & mask >> index % 32;
}

/* Returns true if the first two letters of `cell` could start a month or weekday name. */
static inline bool may_start_with_month_or_weekday(sumac_text cell)
{
    bool first_matches = is_letter_in_set(cell.data[0], "adfjmnostw"),
         second_matches = is_letter_in_set(cell.data[cell.len > 1], "acehopru");
    return first_matches & second_matches;
}

/*
 * Returns true only if `cell` cannot be a time, or a number without a unit. No such number starts with a
 * letter, and a time does so only with an English month or weekday name followed by a space.
 */
static inline bool cell_is_definitely_text(sumac_text cell, const sumac_time_rules *rules)
{
    if (cell.len == 0 || may_start_number(cell.data[0]) || rules->date_format)
        return false;
    /* The length and the letters are unpredictable, so both tests share one branch. */
    bool is_long = cell.len >= sizeof "May 1 2024" - 1, may_have_name = may_start_with_month_or_weekday(cell);
    if (!(is_long & may_have_name))
        return true;
    uint64_t after_name = load_u64(cell.data + MIN(cell.len - 8, sizeof "May" - 1));
    return !swar_flag_below(after_name, ' ' + 1);
}
