#include "common/value/column_parse.h"

#include "common/value/decimal_fast.h"
#include "common/value/digits.h"
#include "common/value/ip.h"

sumac_time_rules type_hints_get_time_rules(const sumac_type_hints *hints, const sumac_time_rules *rules)
{
    sumac_time_rules column_rules = *rules;
    column_rules.date_evidence = hints->date_evidence;
    if (hints->date_format[0])
        column_rules.date_format = hints->date_format;
    else if (hints->ignores_date_format)
        column_rules.date_format = nullptr;
    return column_rules;
}

/* `du -h` writes small sizes with no unit. A computed text may have had its currency sign removed. */
static bool accepts_bare_numbers(const sumac_type_hints *hints)
{
    return hints->is_unit_optional || (hints->unit == UNIT_SIZE && hints->is_declared);
}

sumac_number_status column_parse_number(sumac_text text, sumac_number_style style,
                                        const sumac_type_hints *hints, sumac_number *number,
                                        sumac_arena *arena)
{
    sumac_quantity quantity;
    sumac_number_status status = quantity_parse(text, style, &quantity, arena);
    bool has_column_unit =
        quantity.unit == hints->unit || (quantity.unit == UNIT_NONE && accepts_bare_numbers(hints));
    bool is_zero = status == NUMBER_OK && !quantity.is_unit_ambiguous && number_get_sign(quantity.value) == 0;
    *number = quantity.value;
    return has_column_unit || is_zero ? status : NUMBER_INVALID;
}

/* The text before and after the digits of an amount. The cells of a column usually share it. */
typedef struct {
    uint64_t prefix, prefix_mask, suffix, suffix_mask;
    size_t prefix_len, suffix_len;
} amount_affixes;

static uint64_t mask_low_bytes(size_t count)
{
    return (UINT64_C(1) << 8 * count) - 1;
}

/* Sets `affixes` from the first of `cells` that is a positive amount in the column's currency. */
static bool find_affixes(const sumac_text *cells, size_t count, sumac_number_style style, sumac_unit unit,
                         amount_affixes *affixes, sumac_arena *arena)
{
    for (size_t i = 0; i < count; i++) {
        sumac_quantity amount;
        if (quantity_parse(cells[i], style, &amount, arena) != NUMBER_OK || amount.unit != unit ||
            number_get_sign(amount.value) <= 0)
            continue;
        const char *suffix = amount.digits.data + amount.digits.len;
        size_t prefix_len = (size_t)(amount.digits.data - cells[i].data),
               suffix_len = cells[i].len - prefix_len - amount.digits.len;
        if (MAX(prefix_len, suffix_len) >= sizeof(uint64_t) || memchr(cells[i].data, '+', prefix_len))
            continue;
        *affixes = (amount_affixes){.prefix = load_u64(cells[i].data),
                                    .prefix_mask = mask_low_bytes(prefix_len),
                                    .suffix = load_u64(suffix),
                                    .suffix_mask = mask_low_bytes(suffix_len),
                                    .prefix_len = prefix_len,
                                    .suffix_len = suffix_len};
        return true;
    }
    return false;
}

/* Returns the digits of the padded `cell`, or an empty text if it does not have `affixes` around them. */
ALWAYS_INLINE sumac_text strip_affixes(sumac_text cell, const amount_affixes *affixes)
{
    if (cell.len <= affixes->prefix_len + affixes->suffix_len)
        return (sumac_text){cell.data, 0};
    sumac_text digits = {cell.data + affixes->prefix_len,
                         cell.len - affixes->prefix_len - affixes->suffix_len};
    uint64_t difference = ((load_u64(cell.data) ^ affixes->prefix) & affixes->prefix_mask) |
                          ((load_u64(digits.data + digits.len) ^ affixes->suffix) & affixes->suffix_mask);
    digits.len = difference ? 0 : digits.len;
    return digits;
}

constexpr size_t MAX_SUFFIX_BYTES = 6;

/* The unit suffixes that a batch has shown, such as "ms" and "s". */
typedef struct {
    uint64_t suffixes[8];    /* each has its length in the last byte */
    sumac_number factors[8]; /* the value of 1 with that suffix, or 0 if it needs quantity_parse */
    size_t count;
} suffix_table;

static NEVER_INLINE sumac_number add_suffix(suffix_table *table, uint64_t suffix, sumac_unit unit,
                                            sumac_arena *arena)
{
    if (table->count == countof(table->suffixes))
        return 0;
    char text[1 + sizeof suffix] = "1";
    store_u64(text + 1, suffix);
    sumac_quantity one;
    bool is_usable = quantity_parse((sumac_text){text, 1 + (suffix >> 56)}, NUMBER_STYLE_POINT, &one,
                                    arena) == NUMBER_OK &&
                     one.unit == unit && number_is_narrow(one.value) && one.value > 0;
    table->suffixes[table->count] = suffix;
    return table->factors[table->count++] = is_usable ? one.value : 0;
}

/* Removes the unit from the end of the padded `cell`, and returns its factor, or 0. */
ALWAYS_INLINE sumac_number strip_suffix(sumac_text *cell, suffix_table *table, sumac_unit unit,
                                        sumac_arena *arena)
{
    size_t len = 0;
    while (len < MIN(cell->len, MAX_SUFFIX_BYTES) && !is_digit(cell->data[cell->len - 1 - len]))
        len++;
    cell->len -= len;
    uint64_t suffix = (load_u64(cell->data + cell->len) & mask_low_bytes(len)) | (uint64_t)len << 56;
    for (size_t i = 0; i < table->count; i++)
        if (table->suffixes[i] == suffix)
            return table->factors[i];
    return add_suffix(table, suffix, unit, arena);
}

/* Parses percentages, durations and sizes of one term with the decimal kernels. */
static void parse_measures_fast(const sumac_text *cells, size_t count, sumac_number_style style,
                                sumac_unit unit, sumac_number *numbers, sumac_arena *arena)
{
    suffix_table table = {};
    sumac_text digits[BATCH_ROWS];
    sumac_number factors[BATCH_ROWS];
    for (size_t i = 0; i < count; i++) {
        digits[i] = cells[i];
        factors[i] = strip_suffix(&digits[i], &table, unit, arena);
    }
    parse_grouped_decimals(digits, count, style, numbers);
    for (size_t i = 0; i < count; i++) {
        unsigned scale = number_get_tag(numbers[i]) + number_get_tag(factors[i]);
        int64_t product; /* of the coefficients, in the position of a narrow number's */
        if (UNLIKELY(!factors[i] || numbers[i] == WORD_NULL || scale > NUMBER_MAX_SCALE ||
                     ckd_mul(&product, numbers[i] & ~(int64_t)NUMBER_TAG_MASK,
                             number_get_coefficient(factors[i])) ||
                     product == INT64_MIN))
            numbers[i] = DECIMAL_UNPARSED;
        else
            numbers[i] =
                scale && unit != UNIT_PERCENT ? number_normalize(product | scale, arena) : product | scale;
    }
}

/* Parses most amounts with the decimal kernels, and stores DECIMAL_UNPARSED for the others. */
static void parse_amounts_fast(const sumac_text *cells, size_t count, sumac_number_style style,
                               sumac_unit unit, sumac_number *numbers, sumac_arena *arena)
{
    amount_affixes affixes;
    if (!find_affixes(cells, count, style, unit, &affixes, arena)) {
        for (size_t i = 0; i < count; i++)
            numbers[i] = DECIMAL_UNPARSED;
        return;
    }
    sumac_text digits[BATCH_ROWS];
    for (size_t i = 0; i < count; i++)
        digits[i] = text_is_null(cells[i]) ? cells[i] : strip_affixes(cells[i], &affixes);
    parse_grouped_decimals(digits, count, style, numbers);
}

size_t column_parse_numbers(const sumac_text *cells, size_t count, sumac_number_style style,
                            const sumac_type_hints *hints, sumac_number *numbers, sumac_arena *arena)
{
    bool is_bare = hints->unit == UNIT_NONE ||
                   (hints->is_unit_optional && count && cells->len && is_digit(cells->data[0]));
    size_t failure_count = is_bare ? number_parse_cells(cells, count, style, numbers, arena) : count;
    /* Among bare numbers, only a zero with a unit could remain to be parsed. */
    if (failure_count == 0 || (hints->unit == UNIT_NONE && hints->type != COLUMN_TYPE_NUMBER))
        return failure_count;
    if (!is_bare)
        (unit_is_money(hints->unit) ? parse_amounts_fast : parse_measures_fast)(cells, count, style,
                                                                                hints->unit, numbers, arena);
    failure_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (LIKELY(numbers[i] != (is_bare ? WORD_NULL : DECIMAL_UNPARSED)))
            continue;
        if (text_is_null(cells[i]) ||
            column_parse_number(cells[i], style, hints, &numbers[i], arena) != NUMBER_OK) {
            numbers[i] = WORD_NULL;
            failure_count += !text_is_null(cells[i]);
        }
    }
    return failure_count;
}

sumac_number cell_parse_ordinal(sumac_text text, sumac_column_type type, sumac_arena *arena)
{
    int64_t microseconds;
    if (type == COLUMN_TYPE_TIME_OF_DAY)
        return time_parse_time_of_day(text, &microseconds) ? number_make_narrow(microseconds, 0) : WORD_NULL;
    sumac_ip ip;
    if (!ip_parse_address(text, &ip))
        return WORD_NULL;
    if (!ip.is_v6)
        return number_make_narrow((int64_t)(ip.bits >> 96), 0);
    /* 2^32 + the address, so that it follows every IPv4 address */
    sumac_number high = number_multiply(number_from_i128((sumac_i128)(ip.bits >> 64), 0, arena),
                                        number_from_i128((sumac_i128)1 << 64, 0, arena), arena);
    return number_add(high, number_from_i128((sumac_i128)(uint64_t)ip.bits + (INT64_C(1) << 32), 0, arena),
                      arena);
}

bool type_hints_has_ranked_dates(const sumac_type_hints *hints)
{
    bool has_dates = hints->type == COLUMN_TYPE_TEXT || column_type_is_time(hints->type);
    return has_dates && (hints->date_evidence || hints->date_format[0]);
}

bool type_hints_has_ordinal_ranks(const sumac_type_hints *hints)
{
    return hints->type == COLUMN_TYPE_TIME_OF_DAY || hints->type == COLUMN_TYPE_IP ||
           type_hints_has_ranked_dates(hints);
}

/* A date's rank is its microseconds since 1970, with a wall time read in UTC. */
static size_t parse_date_ranks(const sumac_text *cells, size_t count, const sumac_type_hints *hints,
                               sumac_number *ranks, sumac_arena *arena)
{
    sumac_time_rules rules = type_hints_get_time_rules(hints, &(sumac_time_rules){});
    size_t failure_count = time_parse_cells(cells, count, &rules, ranks);
    for (size_t i = 0; i < count; i++)
        ranks[i] = ranks[i] == WORD_NULL ? WORD_NULL : number_from_i128(ranks[i], 0, arena);
    return failure_count;
}

size_t column_parse_ranks(const sumac_text *cells, size_t count, sumac_number_style style,
                          const sumac_type_hints *hints, sumac_number *ranks, sumac_arena *arena)
{
    if (!type_hints_has_ordinal_ranks(hints))
        return column_parse_numbers(cells, count, style, hints, ranks, arena);
    if (type_hints_has_ranked_dates(hints))
        return parse_date_ranks(cells, count, hints, ranks, arena);
    size_t failure_count = 0;
    for (size_t i = 0; i < count; i++) {
        ranks[i] = cell_parse_ordinal(cells[i], hints->type, arena);
        failure_count += ranks[i] == WORD_NULL && !text_is_null(cells[i]);
    }
    return failure_count;
}
