/* Functions that format numbers as text: printf and format_bytes. */
#include "common/expr/bind.h"
#include "common/expr/kernel.h"

#include <ctype.h>
#include <math.h>

constexpr int MAX_FIELD_WIDTH = 1000;

/* One conversion of a printf format, and the literal text before it. */
typedef struct {
    sumac_text literal;
    char conversion; /* '%' for a percent sign; 0 after the last conversion */
    bool is_left_aligned, is_zero_padded, groups_thousands;
    char positive_sign; /* '+', ' ' or 0 */
    int width, precision;
} format_field;

static int consume_count(sumac_text *format)
{
    int count = 0;
    for (; format->len && isdigit((unsigned char)*format->data); text_advance(format, 1))
        count = MIN(count * 10 + (*format->data - '0'), MAX_FIELD_WIDTH + 1);
    return count;
}

static bool starts_with_any(sumac_text text, const char *bytes)
{
    return text.len && *text.data && strchr(bytes, *text.data);
}

/* Consumes the next field of `format`. Returns false if its conversion is invalid. */
static bool consume_field(sumac_text *format, format_field *field)
{
    const char *percent = memchr(format->data, '%', format->len);
    *field = (format_field){.literal = percent ? text_from_range(format->data, percent) : *format,
                            .precision = -1};
    text_advance(format, field->literal.len + (percent != nullptr));
    if (!percent)
        return true;
    for (; starts_with_any(*format, "-0,+ "); text_advance(format, 1)) {
        field->is_left_aligned |= *format->data == '-';
        field->is_zero_padded |= *format->data == '0';
        field->groups_thousands |= *format->data == ',';
        if (starts_with_any(*format, "+ "))
            field->positive_sign = *format->data;
    }
    field->width = consume_count(format);
    if (starts_with_any(*format, ".")) {
        text_advance(format, 1);
        field->precision = consume_count(format);
    }
    while (starts_with_any(*format, "lh"))
        text_advance(format, 1);
    if (!starts_with_any(*format, "%sdifegEGxXo"))
        return false;
    field->conversion = *format->data;
    text_advance(format, 1);
    return field->width <= MAX_FIELD_WIDTH && field->precision <= MAX_FIELD_WIDTH;
}

/* Appends `number` without its sign. Decimal conversions round the exact value, half away from zero. */
static void append_magnitude(const format_field *field, sumac_number number, sumac_arena *arena,
                             sumac_buffer *out)
{
    int precision = field->precision < 0 ? 6 : field->precision;
    if (number_get_sign(number) < 0)
        number = number_subtract(number_make_narrow(0, 0), number, arena);
    size_t start = out->len;
    if (tolower(field->conversion) == 'e') {
        buffer_printf(out, "%.*e", precision, number_to_double(number));
    } else if (tolower(field->conversion) == 'g') {
        buffer_printf(out, "%.*g", precision, number_to_double(number));
    } else if (strchr("xXo", field->conversion)) {
        mpz_t integer;
        mpz_init(integer);
        number_to_mpz(number_round(number, 0, ROUND_HALF_AWAY, arena), integer);
        char *digits = buffer_reserve(out, mpz_sizeinbase(integer, 8) + 2);
        out->len += strlen(mpz_get_str(digits, field->conversion == 'o' ? 8 : 16, integer));
        mpz_clear(integer);
    } else {
        int decimals = field->conversion == 'f' ? precision : 0;
        number_format(number_add(number_round(number, decimals, ROUND_HALF_AWAY, arena),
                                 number_from_i128(0, (uint32_t)decimals, arena), arena),
                      out);
    }
    for (size_t i = start; isupper(field->conversion) && i < out->len; i++)
        out->data[i] = (char)toupper((unsigned char)out->data[i]);
}

static void insert_bytes(sumac_buffer *out, size_t offset, char byte, size_t count)
{
    buffer_reserve(out, count);
    memmove(out->data + offset + count, out->data + offset, out->len - offset);
    memset(out->data + offset, byte, count);
    out->len += count;
}

static void group_thousands(sumac_buffer *out, size_t start)
{
    size_t end = start;
    while (end < out->len && isdigit((unsigned char)out->data[end]))
        end++;
    for (; end - start > 3; end -= 3)
        insert_bytes(out, end - 3, ',', 1);
}

/* Appends at most `precision` characters of `text`, or all if it is negative. Returns their count. */
static size_t append_characters(sumac_text text, int precision, sumac_buffer *out)
{
    size_t len = 0, character_count = 0;
    for (; len < text.len; len++) {
        bool is_first_byte = (text.data[len] & 0xc0) != 0x80;
        if (is_first_byte && character_count == (size_t)precision)
            break;
        character_count += is_first_byte;
    }
    buffer_append(out, text.data, len);
    return character_count;
}

static void append_field(const sumac_call *call, const format_field *field, size_t arg_index, size_t i)
{
    sumac_buffer *out = &call->workspace->text;
    size_t start = out->len, digits_start = start, character_count;
    if (field->conversion == 's') {
        character_count = append_characters(call_get_text(call, arg_index, i), field->precision, out);
    } else {
        sumac_number number = call_get_word(call, arg_index, i);
        if (number_get_sign(number) < 0)
            buffer_append_byte(out, '-');
        else if (field->positive_sign)
            buffer_append_byte(out, field->positive_sign);
        digits_start = out->len;
        append_magnitude(field, number, call->arena, out);
        if (field->groups_thousands)
            group_thousands(out, digits_start);
        character_count = out->len - start;
    }
    size_t padding = (size_t)field->width - MIN(character_count, (size_t)field->width);
    if (field->is_left_aligned)
        insert_bytes(out, out->len, ' ', padding);
    else if (field->is_zero_padded)
        insert_bytes(out, digits_start, '0', padding);
    else
        insert_bytes(out, start, ' ', padding);
}

static inline sumac_text compute_printf(const sumac_call *call, size_t i)
{
    sumac_buffer *out = &call->workspace->text;
    const format_field *field = call->node->prepared;
    for (size_t arg_index = 1;; field++) {
        buffer_append_text(out, field->literal);
        if (!call_check_text_limit(call, i, out->len))
            return TEXT_NULL;
        if (!field->conversion)
            return call_finish_text(call);
        if (field->conversion == '%')
            buffer_append_byte(out, '%');
        else
            append_field(call, field, arg_index++, i);
    }
}

/* Parses the format into node->prepared, and checks it against the count and types of the arguments. */
[[nodiscard]] static bool prepare_printf(sumac_expr_pool *exprs, sumac_expr_node *node, sumac_error *err)
{
    sumac_text format = expr_pool_get_node(exprs, node->args[0])->text;
    format_field *fields = nullptr, *field;
    size_t field_count = 0, arg_index = 1;
    do {
        field = ARENA_PUSH(expr_pool_get_arena(exprs), fields, field_count);
        if (!consume_field(&format, field))
            return sumac_fail(err, SUMAC_EUSAGE,
                              "It takes %s, %d, %f, %e, %g, %x, %o and %%, with widths up to 1,000.",
                              "conversion %zu of the printf format is invalid", field_count);
        if (!field->conversion || field->conversion == '%')
            continue;
        if (arg_index < node->arg_count && expr_pool_get_type(exprs, node->args[arg_index]) !=
                                               (field->conversion == 's' ? TYPE_TEXT : TYPE_NUMBER))
            return sumac_fail(err, SUMAC_EUSAGE, nullptr, "argument %zu of printf has the wrong type",
                              arg_index + 1);
        arg_index++;
    } while (field->conversion);
    node->prepared = fields;
    return arg_index == node->arg_count ||
           sumac_fail(err, SUMAC_EUSAGE, nullptr, "the printf format takes %zu values, not %zu",
                      arg_index - 1, node->arg_count - 1);
}

/* Converts each argument to the type of its conversion. */
static sumac_expr bind_printf(sumac_expr_binder *binder, const sumac_function *function,
                              const sumac_expr *args, size_t count)
{
    sumac_expr *converted = ARENA_ARRAY(expr_pool_get_arena(binder->exprs), sumac_expr, count);
    memcpy(converted, args, count * sizeof *args);
    sumac_text format = binder_get_node(binder, args[0])->text;
    format_field field;
    for (size_t i = 1; i < count && consume_field(&format, &field) && field.conversion;) {
        if (field.conversion == '%')
            continue;
        converted[i] = bind_as_type(binder, args[i], field.conversion == 's' ? TYPE_TEXT : TYPE_NUMBER);
        i++;
    }
    return bind_by_signature(binder, function, converted, count);
}

/* Truncates to one decimal, as DuckDB does: 1.5 KiB. */
static inline sumac_text compute_format_bytes(const sumac_call *call, size_t i)
{
    static const char *const units[] = {"KiB", "MiB", "GiB", "TiB", "PiB"};
    sumac_buffer *out = &call->workspace->text;
    sumac_number bytes = number_round(call_get_word(call, 0, i), 0, ROUND_HALF_AWAY, call->arena);
    double magnitude = fabs(number_to_double(bytes));
    unsigned exponent = magnitude < 1 ? 0 : MIN((unsigned)ilogb(magnitude) / 10, (unsigned)countof(units));
    if (exponent) {
        sumac_number tenths =
            number_divide_integer(number_multiply(bytes, number_make_narrow(10, 0), call->arena),
                                  number_make_narrow(INT64_C(1) << 10 * exponent, 0), call->arena);
        bytes = number_multiply(tenths, number_make_narrow(1, 1), call->arena);
    }
    number_format(bytes, out);
    buffer_printf(out, " %s", exponent ? units[exponent - 1] : magnitude == 1 ? "byte" : "bytes");
    return call_finish_text(call);
}

TEXT_KERNEL(eval_printf, compute_printf)
TEXT_KERNEL(eval_format_bytes, compute_format_bytes)

const sumac_function format_functions[] = {
    {{"printf"}, "T*v", TYPE_TEXT, eval_printf, .bind = bind_printf, .prepare = prepare_printf},
    {{"format_bytes"}, "n", TYPE_TEXT, .eval = eval_format_bytes},
    {.signature = nullptr},
};
