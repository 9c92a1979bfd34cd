/* The portable fast decimal parser, which processes each cell one word at a time. */
#include "common/value/decimal_fast.h"

#include "common/value/digits.h"

/* Parses a `cell` of up to 8 * `word_count` bytes. Returns false if it is empty or not a simple decimal. */
[[nodiscard]] ALWAYS_INLINE bool parse_decimal(sumac_text cell, size_t word_count, uint64_t separator,
                                               uint64_t *number)
{
    uint64_t is_negative = cell.data[0] == '-';
    uint64_t value = 0, scale = 0, seen_separator = 0;
    uint64_t errors = (cell.len == 0) | !is_digit(cell.data[cell.len - (cell.len != 0)]);
#pragma GCC unroll 3
    for (size_t i = 0; i < word_count; i++) {
        size_t start = MIN(cell.len, 8 * i), len = word_count == 1 ? cell.len : MIN(cell.len - start, 8);
        uint64_t word = digits_load(cell.data + 8 * i);
        if (i == 0)
            word = (word & ~(-is_negative & 0xff)) << ((64 - 8 * len) & 63);
        else
            word = word << (32 - 4 * len) << (32 - 4 * len);

        uint64_t non_digits = digits_flag_invalid(word), separator_bit = non_digits >> 7,
                 has_separator = non_digits != 0;
        word ^= separator_bit * separator;
        errors |= (non_digits & (non_digits - 1)) | (word & (non_digits * 2 - separator_bit)) |
                  (seen_separator & has_separator);
        /* shifts the preceding digits up over the separator */
        word += (word & (separator_bit - has_separator)) * 255;

        scale += (len & -seen_separator) + 7 - (uint64_t)__builtin_ctzll(non_digits | UINT64_C(1) << 63) / 8;
        seen_separator |= has_separator;
        if (i == 2)
            errors |= value >= (uint64_t)number_powers_of_ten[17 - len + has_separator];
        value =
            (i ? value * (uint64_t)number_powers_of_ten[len - has_separator] : 0) + digits_to_integer(word);
    }
    *number = ((value ^ -is_negative) + is_negative) << NUMBER_TAG_BITS | scale;
    return errors == 0;
}

/*
 * Parses from `*cell_index` up to the first cell longer than `word_count` words, and updates `*cell_index`.
 */
[[nodiscard]] ALWAYS_INLINE bool parse_cell_run(const sumac_text *cells, size_t *cell_index, size_t count,
                                                size_t word_count, char separator, sumac_number *numbers)
{
    bool is_complete = true;
    size_t i = *cell_index;
    for (; i < count; i++) {
        sumac_text cell = cells[i];
        if (word_count < DECIMAL_MAX_WORDS && UNLIKELY(cell.len > 8 * word_count))
            break;
        uint64_t number = 0, null_mask = -(uint64_t)text_is_null(cell);
        bool is_parsed =
            cell.len <= 8 * word_count && parse_decimal(cell, word_count, (uint64_t)separator ^ '0', &number);
        numbers[i] = (sumac_number)(number ^ ((number ^ (uint64_t)WORD_NULL) & null_mask));
        if (UNLIKELY((is_parsed | null_mask) == 0)) {
            numbers[i] = DECIMAL_UNPARSED;
            is_complete = false;
        }
    }
    *cell_index = i;
    return is_complete;
}

bool parse_decimals_portable(const sumac_text *cells, size_t count, char separator, sumac_number *numbers)
{
    size_t cell_index = 0;
    bool is_complete = parse_cell_run(cells, &cell_index, count, 1, separator, numbers);
    is_complete &= parse_cell_run(cells, &cell_index, count, 2, separator, numbers);
    return parse_cell_run(cells, &cell_index, count, DECIMAL_MAX_WORDS, separator, numbers) && is_complete;
}
