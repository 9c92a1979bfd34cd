#include "common/value/quantity.h"

#include "common/value/text_precheck.h"

/*
 * A currency's unit is UNIT_FIRST_CURRENCY plus its index. $ and ¥ have no code, because several currencies
 * share them.
 */
static const struct {
    char name[6], code[4];
} currencies[] = {
    /* clang-format off */
    {"$", ""},   {"£", "GBP"}, {"€", "EUR"}, {"¥", ""},    {"₹", "INR"}, {"₩", "KRW"}, {"₽", "RUB"}, {"₺", "TRY"},
    {"₪", "ILS"}, {"₫", "VND"}, {"₴", "UAH"}, {"₦", "NGN"}, {"₱", "PHP"}, {"฿", "THB"}, {"zł", "PLN"}, {"Kč", "CZK"},
    {"US$", "USD"}, {"R$", "BRL"}, {"CA$", "CAD"}, {"A$", "AUD"}, {"NZ$", "NZD"}, {"HK$", "HKD"}, {"MX$", "MXN"},
    {"S$", "SGD"}, {"NT$", "TWD"}, {"Ft", "HUF"}, {"lei", "RON"}, {"Rp", "IDR"}, {"kr", ""}, {"CHF", ""}, {"JPY", ""},
    {"CNY", ""}, {"SEK", ""}, {"NOK", ""}, {"DKK", ""}, {"ISK", ""}, {"ZAR", ""}, {"AED", ""}, {"SAR", ""}, {"QAR", ""},
    {"KWD", ""}, {"EGP", ""}, {"MAD", ""}, {"KES", ""}, {"GHS", ""}, {"ARS", ""}, {"CLP", ""}, {"COP", ""}, {"PEN", ""},
    {"UYU", ""}, {"MYR", ""}, {"PKR", ""}, {"BDT", ""}, {"LKR", ""}, {"KZT", ""}, {"BGN", ""}, {"RSD", ""}, {"BTC", ""},
    /* clang-format on */
};

typedef struct {
    char name[4];
    int64_t coefficient; /* one of this unit is coefficient / 10^scale of the base unit */
    uint8_t scale;
    bool is_ambiguous;
} unit_factor;

static const unit_factor duration_factors[] = {
    /* clang-format off */
    {"ms", 1, 3, false}, {"s", 1, 0, false}, {"\u00b5s", 1, 6, false}, {"\u03bcs", 1, 6, false}, {"us", 1, 6, false},
    {"ns", 1, 9, false}, {"m", 60, 0, true}, {"h", 3600, 0, false}, {"d", 86400, 0, true}, {"sec", 1, 0, false},
    {"min", 60, 0, false}, {"hr", 3600, 0, false},
    /* clang-format on */
};

sumac_text unit_get_name(sumac_unit unit)
{
    static const char *const names[] = {"", "percent", "duration", "size"};
    if (!unit_is_money(unit))
        return text_from_string(names[unit]);
    size_t index = (size_t)unit - UNIT_FIRST_CURRENCY;
    return text_from_string(index < countof(currencies) ? currencies[index].name : "");
}

static bool is_name(sumac_text text, const char *name)
{
    return text.len && text.data[0] == name[0] && text_equal(text, text_from_string(name));
}

static sumac_unit find_currency(sumac_text name)
{
    for (size_t i = 0; i < countof(currencies); i++)
        if (is_name(name, currencies[i].name) || is_name(name, currencies[i].code))
            return (sumac_unit)(UNIT_FIRST_CURRENCY + i);
    return UNIT_NONE;
}

static bool consume_prefix(sumac_text *text, sumac_text prefix)
{
    bool is_present = text_starts_with(*text, prefix);
    text_advance(text, is_present ? prefix.len : 0);
    return is_present;
}

static bool consume_suffix(sumac_text *text, sumac_text suffix)
{
    bool is_present = text->len >= suffix.len && text_equal(text_skip(*text, text->len - suffix.len), suffix);
    text->len -= is_present ? suffix.len : 0;
    return is_present;
}

/* Removes ordinary, no-break and narrow no-break spaces from both ends. */
static sumac_text trim_spaces(sumac_text text)
{
    text = text_trim(text);
    if (!consume_prefix(&text, TEXT("\u00a0")))
        consume_prefix(&text, TEXT("\u202f"));
    if (!consume_suffix(&text, TEXT("\u00a0")))
        consume_suffix(&text, TEXT("\u202f"));
    return text;
}

/* The text around a number's digits. */
typedef struct {
    sumac_text prefix, suffix;
    unsigned minus_count;
} number_affixes;

/* Removes the signs at the outer and inner ends of the affixes, and a pair of parentheses at either. */
static void consume_signs(number_affixes *affixes)
{
    sumac_text *prefix = &affixes->prefix, *suffix = &affixes->suffix;

    *prefix = trim_spaces(*prefix);
    *suffix = trim_spaces(*suffix);
    sumac_text opened = *prefix;
    if ((consume_prefix(&opened, TEXT("(")) || consume_suffix(&opened, TEXT("("))) &&
        (consume_suffix(suffix, TEXT(")")) || consume_prefix(suffix, TEXT(")")))) {
        *prefix = opened;
        affixes->minus_count++;
    }
    if (consume_prefix(prefix, TEXT("-")) || consume_suffix(prefix, TEXT("-")) ||
        consume_prefix(prefix, UNICODE_MINUS) || consume_suffix(prefix, UNICODE_MINUS))
        affixes->minus_count++;
    else if (!consume_prefix(prefix, TEXT("+")))
        consume_suffix(prefix, TEXT("+"));
    affixes->minus_count += consume_suffix(suffix, TEXT("-")) || consume_prefix(suffix, TEXT("-"));
    *prefix = trim_spaces(*prefix);
    *suffix = trim_spaces(*suffix);
}

/* Matches B, kB, MB, KiB and so on, and the ambiguous K and Ki forms, which are powers of 1,024. */
static bool find_size_factor(sumac_text name, unit_factor *factor)
{
    static const char prefixes[] = "KMGTPE";
    *factor = (unit_factor){.coefficient = 1};
    if (is_name(name, "B") || is_name(name, "bytes"))
        return true;
    const char *prefix =
        name.len ? memchr(prefixes, name.data[0] == 'k' ? 'K' : name.data[0], sizeof prefixes - 1) : nullptr;
    if (!prefix)
        return false;
    sumac_text rest = text_skip(name, 1);
    factor->is_ambiguous = rest.len == 0;
    for (const char *power = prefixes; power <= prefix; power++)
        factor->coefficient *= is_name(rest, "B") ? 1000 : 1024;
    return rest.len == 0 || is_name(rest, "B") || is_name(rest, "iB") || is_name(rest, "i");
}

static const unit_factor *find_duration_factor(sumac_text name)
{
    for (size_t i = 0; i < countof(duration_factors); i++)
        if (is_name(name, duration_factors[i].name))
            return &duration_factors[i];
    return nullptr;
}

static sumac_number apply_factor(sumac_number number, const unit_factor *factor, sumac_arena *arena)
{
    return number_multiply(number, number_from_i128(factor->coefficient, factor->scale, arena), arena);
}

/* Parses a sequence of terms such as 1h30m or 1m 30.5s, each with a smaller unit than the one before. */
static sumac_number_status parse_duration(sumac_text text, sumac_number_style style, sumac_quantity *quantity,
                                          sumac_arena *arena)
{
    sumac_number total = number_make_narrow(0, 0), previous_unit = WORD_NULL;
    sumac_number_status status = NUMBER_OK;
    for (const char *cursor = text.data, *end = cursor + text.len; cursor < end;) {
        const char *start = cursor;
        while (cursor < end && (is_digit(*cursor) || *cursor == '.' || *cursor == ','))
            cursor++;
        const char *name = cursor;
        while (cursor < end && !is_digit(*cursor))
            cursor++;
        const unit_factor *factor = find_duration_factor(trim_spaces(text_from_range(name, cursor)));
        if (!factor)
            return NUMBER_INVALID;
        sumac_number count = number_make_narrow(0, 0),
                     unit = number_make_narrow(factor->coefficient, factor->scale);
        sumac_number_status term_status = number_parse(text_from_range(start, name), style, &count, arena);
        if (term_status == NUMBER_INVALID ||
            (previous_unit != WORD_NULL && number_compare(unit, previous_unit) >= 0))
            return NUMBER_INVALID;
        if (previous_unit == WORD_NULL)
            quantity->digits = text_from_range(start, name);
        quantity->is_unit_ambiguous = previous_unit == WORD_NULL && factor->is_ambiguous;
        status = MAX(status, term_status);
        total = number_add(total, apply_factor(count, factor, arena), arena);
        previous_unit = unit;
    }
    quantity->unit = UNIT_DURATION;
    quantity->value = number_normalize(total, arena);
    return status;
}

/* Parses `quantity->digits` with the unit in `affixes`, whose signs were removed. */
static sumac_number_status parse_magnitude(number_affixes affixes, sumac_number_style style,
                                           sumac_quantity *quantity, sumac_arena *arena)
{
    unit_factor factor = {.coefficient = 1};
    if (affixes.prefix.len) {
        quantity->unit = affixes.suffix.len ? UNIT_NONE : find_currency(affixes.prefix);
        quantity->implies_point = is_name(affixes.prefix, "$") || is_name(affixes.prefix, "£");
        if (quantity->implies_point && style != NUMBER_STYLE_COMMA)
            style = NUMBER_STYLE_POINT;
    } else if (is_name(affixes.suffix, "%")) {
        quantity->unit = UNIT_PERCENT;
        factor.scale = 2;
    } else if (find_duration_factor(affixes.suffix)) {
        return parse_duration(
            text_from_range(quantity->digits.data, affixes.suffix.data + affixes.suffix.len), style, quantity,
            arena);
    } else if (find_size_factor(affixes.suffix, &factor)) {
        quantity->unit = UNIT_SIZE;
        quantity->is_unit_ambiguous = factor.is_ambiguous;
    } else {
        quantity->unit = find_currency(affixes.suffix);
    }
    if (quantity->unit == UNIT_NONE)
        return NUMBER_INVALID;
    sumac_number_status status = number_parse(quantity->digits, style, &quantity->value, arena);
    if (status == NUMBER_OK && !unit_is_money(quantity->unit))
        quantity->value = apply_factor(quantity->value, &factor, arena);
    if (status == NUMBER_OK && quantity->unit == UNIT_SIZE)
        quantity->value = number_normalize(quantity->value, arena);
    return status;
}

sumac_number_status quantity_parse(sumac_text text, sumac_number_style style, sumac_quantity *quantity,
                                   sumac_arena *arena)
{
    *quantity = (sumac_quantity){.value = WORD_NULL, .digits = text};
    const char *text_end = text.data + text.len, *start = text.data, *end = text_end;
    while (start < end && !is_digit(*start))
        start++;
    while (end > start && !is_digit(end[-1]))
        end--;
    if (start == end)
        return NUMBER_INVALID;
    start -= start > text.data && (start[-1] == '.' || start[-1] == ',');
    number_affixes affixes = {text_from_range(text.data, start), text_from_range(end, text_end), 0};
    consume_signs(&affixes);
    quantity->digits = text_from_range(start, end);
    if ((!affixes.prefix.len && !affixes.suffix.len) || is_name(affixes.suffix, "."))
        return number_parse(text, style, &quantity->value, arena);
    sumac_number_status status =
        affixes.minus_count > 1 ? NUMBER_INVALID : parse_magnitude(affixes, style, quantity, arena);
    if (status == NUMBER_OK && affixes.minus_count)
        quantity->value = number_subtract(number_make_narrow(0, 0), quantity->value, arena);
    return status;
}
