/* The general number parser. It tries both decimal separators, and the column's style selects the result. */
#include "common/value/digits.h"
#include "common/value/number_internal.h"
#include "common/value/text_precheck.h"

constexpr int MAX_DIGITS = 1000;
constexpr int MAX_EXPONENT = 1000;
constexpr int WORD_DIGITS = 19;
constexpr int GROUP_DIGITS = 3;

typedef struct {
    const char *position, *end;
    sumac_text mantissa; /* the digits, including the separators between them */
    uint64_t value;      /* the digits as an integer; valid for at most WORD_DIGITS digits */
    size_t digit_count, decimal_count;
    size_t separator_count;
    int32_t exponent;
    bool is_negative;
    bool has_point, has_comma; /* as a decimal or a thousands separator */
} number_literal;

static bool consume_byte(number_literal *literal, char c)
{
    bool is_next = literal->position < literal->end && *literal->position == c;
    literal->position += is_next;
    return is_next;
}

static bool consume_sign(number_literal *literal)
{
    if (consume_byte(literal, '-'))
        return true;
    consume_byte(literal, '+');
    return false;
}

/* Consumes the sign of -5, +5, −5, (5) or 5-. Returns true if it is negative. */
static bool consume_number_sign(number_literal *literal)
{
    sumac_text text = text_from_range(literal->position, literal->end);
    if (text.len < 2)
        return false;
    if (UNLIKELY(text_starts_with(text, UNICODE_MINUS))) {
        literal->position += UNICODE_MINUS.len;
        return true;
    }
    bool is_parenthesized = text.data[0] == '(' && literal->end[-1] == ')';
    if (UNLIKELY(is_parenthesized || literal->end[-1] == '-')) {
        literal->position += is_parenthesized;
        literal->end--;
        return true;
    }
    return consume_sign(literal);
}

static size_t consume_digits(number_literal *literal)
{
    const char *start = literal->position, *cursor = start;
    uint64_t value = literal->value;
    for (; cursor < literal->end && is_digit(*cursor); cursor++)
        value = value * 10 + (uint64_t)(*cursor - '0');
    literal->position = cursor;
    literal->value = value;
    literal->digit_count += (size_t)(cursor - start);
    return (size_t)(cursor - start);
}

/* Returns the thousands separator at the start of `text`, or an empty text if there is none. */
static sumac_text match_thousands_separator(sumac_text text, char decimal_separator)
{
    static const char *const unicode_separators[] = {"\u00a0", "\u202f", "\u2009", "\u2019"};
    char first = text.data[0];
    if (first == ' ' || first == '\'' || first == (decimal_separator == '.' ? ',' : '.'))
        return (sumac_text){text.data, 1};
    for (size_t i = 0; (first & 0x80) && i < countof(unicode_separators); i++)
        if (text_starts_with(text, text_from_string(unicode_separators[i])))
            return text_from_string(unicode_separators[i]);
    return TEXT("");
}

static void record_separator(number_literal *literal, char separator)
{
    literal->has_point |= separator == '.';
    literal->has_comma |= separator == ',';
}

static bool consume_integer_part(number_literal *literal, char decimal_separator)
{
    const char *start = literal->position;
    size_t leading_digits = consume_digits(literal);
    if (leading_digits == 0 || leading_digits > GROUP_DIGITS || *start == '0' ||
        literal->position == literal->end)
        return true;
    sumac_text separator =
        match_thousands_separator(text_from_range(literal->position, literal->end), decimal_separator);
    while (separator.len && text_starts_with(text_from_range(literal->position, literal->end), separator)) {
        record_separator(literal, separator.data[0]);
        literal->position += separator.len;
        literal->separator_count++;
        if (consume_digits(literal) != GROUP_DIGITS)
            return false;
    }
    return true;
}

static bool consume_exponent(number_literal *literal)
{
    if (literal->separator_count || !(consume_byte(literal, 'e') || consume_byte(literal, 'E')))
        return true;
    bool is_negative = consume_sign(literal);
    const char *start = literal->position;
    int32_t magnitude = 0;
    for (; literal->position < literal->end && is_digit(*literal->position) && magnitude <= MAX_EXPONENT;
         literal->position++)
        magnitude = magnitude * 10 + (*literal->position - '0');
    literal->exponent = is_negative ? -magnitude : magnitude;
    return literal->position > start && magnitude <= MAX_EXPONENT;
}

static bool scan_literal(sumac_text text, char decimal_separator, number_literal *literal)
{
    *literal = (number_literal){.position = text.data, .end = text.data + text.len};
    literal->is_negative = consume_number_sign(literal);
    const char *start = literal->position;
    if (!consume_integer_part(literal, decimal_separator))
        return false;
    if (consume_byte(literal, decimal_separator)) {
        record_separator(literal, decimal_separator);
        literal->decimal_count = consume_digits(literal);
        if (decimal_separator == ',' && literal->decimal_count == 0)
            return false;
    }
    literal->mantissa = text_from_range(start, literal->position);
    return literal->digit_count > 0 && literal->digit_count <= MAX_DIGITS && consume_exponent(literal) &&
           literal->position == literal->end;
}

static NEVER_INLINE sumac_number long_literal_to_number(const number_literal *literal, int32_t exponent,
                                                        sumac_arena *arena)
{
    char digits[MAX_DIGITS + 2], *dest = digits;
    if (literal->is_negative)
        *dest++ = '-';
    for (size_t i = 0; i < literal->mantissa.len; i++)
        if (is_digit(literal->mantissa.data[i]))
            *dest++ = literal->mantissa.data[i];
    *dest = '\0';
    mpz_t coefficient;
    mpz_init_set_str(coefficient, digits, 10);
    sumac_number value = number_from_scientific(coefficient, exponent, arena);
    mpz_clear(coefficient);
    return value;
}

static sumac_number literal_to_number(const number_literal *literal, sumac_arena *arena)
{
    int32_t exponent = literal->exponent - (int32_t)literal->decimal_count;
    if (literal->digit_count > WORD_DIGITS || exponent >= (int32_t)countof(number_powers_of_ten))
        return long_literal_to_number(literal, exponent, arena);
    sumac_i128 magnitude = (sumac_i128)literal->value * number_powers_of_ten[MAX(exponent, 0)];
    return number_from_i128(literal->is_negative ? -magnitude : magnitude, (uint32_t)MAX(-exponent, 0),
                            arena);
}

/* An IPv4 address such as 192.168.100.200 parses in the decimal comma style, but is not evidence of it. */
static bool is_ipv4_address(const number_literal *literal)
{
    if (!literal->has_point || literal->has_comma || literal->separator_count != 3)
        return false;
    for (uint64_t remaining = literal->value; remaining; remaining /= 1000)
        if (remaining % 1000 > UINT8_MAX)
            return false;
    return true;
}

static bool is_valid_literal(sumac_text text, char decimal_separator)
{
    number_literal literal;
    return scan_literal(text, decimal_separator, &literal) && !is_ipv4_address(&literal);
}

/* Quickly rejects words and ISO dates, which are most of the non-numeric cells. */
static bool is_definitely_not_number(sumac_text text)
{
    if (text.len == 0 || !may_start_number(text.data[0]))
        return true;
    return text.len >= sizeof "2024-03-05" - 1 && text.data[4] == '-' && text.data[7] == '-' &&
           is_digit(text.data[0]);
}

sumac_number_status number_parse(sumac_text text, sumac_number_style style, sumac_number *number,
                                 sumac_arena *arena)
{
    if (is_definitely_not_number(text))
        return NUMBER_INVALID;
    text = text_trim(text);
    char decimal_separator = style == NUMBER_STYLE_COMMA ? ',' : '.',
         other_separator = decimal_separator == '.' ? ',' : '.';
    number_literal literal;
    if (!scan_literal(text, decimal_separator, &literal)) {
        bool has_separator = literal.has_point || literal.has_comma ||
                             (literal.position < literal.end && *literal.position == other_separator);
        return has_separator && is_valid_literal(text, other_separator) ? NUMBER_AMBIGUOUS : NUMBER_INVALID;
    }
    bool may_be_ambiguous = (style == NUMBER_STYLE_UNKNOWN && literal.has_comma) ||
                            (style == NUMBER_STYLE_STRICT && (literal.has_comma || literal.has_point));
    if (may_be_ambiguous && is_valid_literal(text, other_separator))
        return NUMBER_AMBIGUOUS;
    *number = literal_to_number(&literal, arena);
    return NUMBER_OK;
}

sumac_number_style number_detect_style(sumac_text text)
{
    if (is_definitely_not_number(text))
        return NUMBER_STYLE_UNKNOWN;
    text = text_trim(text);
    bool is_valid_with_point = is_valid_literal(text, '.'), is_valid_with_comma = is_valid_literal(text, ',');
    if (is_valid_with_point == is_valid_with_comma)
        return NUMBER_STYLE_UNKNOWN;
    return is_valid_with_point ? NUMBER_STYLE_POINT : NUMBER_STYLE_COMMA;
}
