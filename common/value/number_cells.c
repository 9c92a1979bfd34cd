/* Parses a column of numbers: a kernel parses the simple decimals, and number_parse the remaining cells. */
#include "common/base/cpu.h"
#include "common/value/decimal_fast.h"
#include "common/value/text_precheck.h"
#include "common/value/vector.h"

static bool run_decimal_kernels(const sumac_text *cells, size_t count, char separator, sumac_number *numbers)
{
    size_t simd_count = 0;
    bool is_complete = true;
#if defined(__x86_64__)
    if ((simd_count = simd_align_count(count, DECIMAL_LANES)))
        is_complete = parse_decimals_avx2(cells, simd_count, separator, numbers);
#endif
    return parse_decimals_portable(cells + simd_count, count - simd_count, separator, numbers + simd_count) &&
           is_complete;
}

static bool starts_with_letter(sumac_text cell)
{
    return !may_start_number(cell.data[0]);
}

size_t number_parse_cells(const sumac_text *cells, size_t count, sumac_number_style style,
                          sumac_number *numbers, sumac_arena *arena)
{
    size_t failure_count = 0;
    /* Leading cells that start with a letter are not numbers, so a text column skips the kernel. */
    for (; count > 0 && cells->len > 0 && starts_with_letter(*cells); cells++, count--, failure_count++)
        *numbers++ = WORD_NULL;
    bool is_strict = style == NUMBER_STYLE_STRICT;
    if (run_decimal_kernels(cells, count, style == NUMBER_STYLE_COMMA ? ',' : '.', numbers) && !is_strict)
        return failure_count;
    for (size_t i = 0; i < count; i++) {
        bool could_be_thousands = is_strict && number_get_tag(numbers[i]) == 3;
        if ((numbers[i] == DECIMAL_UNPARSED || could_be_thousands) &&
            (starts_with_letter(cells[i]) ||
             number_parse(cells[i], style, &numbers[i], arena) != NUMBER_OK)) {
            numbers[i] = WORD_NULL;
            failure_count++;
        }
    }
    return failure_count;
}

/* Holds an ungrouped decimal, and the bytes that the kernels load after it. */
typedef char decimal_slot[8 * (DECIMAL_MAX_WORDS + 1)];

/*
 * Copies `cell` to `slot` without its thousands separators. Returns `cell` itself if it has none or is not
 * validly grouped.
 */
ALWAYS_INLINE sumac_text remove_separators(sumac_text cell, char separator, char decimal_separator,
                                           char *slot)
{
    constexpr size_t MAX_GROUPED_LEN = 16;
    constexpr size_t GROUP_LEN = sizeof ",000" - 1;
    size_t sign_len = cell.data[0] == '-';
    uint64_t leading = digits_flag_invalid(digits_load(cell.data + sign_len));
    size_t digit_count = (size_t)__builtin_ctzll(leading | UINT64_C(1) << 63) / 8,
           offset = sign_len + digit_count;
    if (cell.data[offset] != separator || offset >= cell.len || digit_count - 1 >= 3 ||
        cell.data[sign_len] == '0' || cell.len > MAX_GROUPED_LEN)
        return cell;
    memcpy(slot, cell.data, 8);
    char *dest = slot + offset;
    do {
        if (offset + GROUP_LEN > cell.len ||
            (digits_flag_invalid(digits_load(cell.data + offset + 1)) & 0xffffff))
            return cell;
        memcpy(dest, cell.data + offset + 1, MAX_GROUPED_LEN);
        dest += GROUP_LEN - 1;
        offset += GROUP_LEN;
    } while (offset < cell.len && cell.data[offset] == separator);
    bool is_valid = offset == cell.len || cell.data[offset] == decimal_separator;
    return is_valid ? text_from_range(slot, dest + (cell.len - offset)) : cell;
}

void parse_grouped_decimals(sumac_text *cells, size_t count, sumac_number_style style, sumac_number *numbers)
{
    char decimal_separator = style == NUMBER_STYLE_COMMA ? ',' : '.',
         separator = style == NUMBER_STYLE_COMMA ? '.' : ',';
    decimal_slot slots[BATCH_ROWS];
    for (size_t i = 0; (style == NUMBER_STYLE_POINT || style == NUMBER_STYLE_COMMA) && i < count; i++)
        cells[i] = remove_separators(cells[i], separator, decimal_separator, slots[i]);
    run_decimal_kernels(cells, count, decimal_separator, numbers);
    for (size_t i = 0; style == NUMBER_STYLE_STRICT && i < count; i++)
        numbers[i] = number_get_tag(numbers[i]) == 3 ? DECIMAL_UNPARSED : numbers[i];
}
