#include "coordinator/output/parquet/column_type.h"

#include "common/base/utf8.h"
#include "common/batch/escape.h"
#include "common/value/calendar.h"
#include "common/value/json.h"
#include "common/value/order.h"

#include <float.h>
#include <stdlib.h>

constexpr uint32_t INT64_DECIMAL_DIGITS = 18;
constexpr uint32_t WIDE_DECIMAL_DIGITS = 38;

static bool is_any_character(int32_t)
{
    return true;
}

sumac_text escape_invalid_utf8(sumac_text text, sumac_arena *arena)
{
    if (utf8_is_valid(text))
        return text;
    sumac_buffer escaped = {};
    escape_text(&escaped, text, is_any_character, nullptr);
    text = arena_copy(arena, buffer_get_text(&escaped));
    buffer_free(&escaped);
    return text;
}

static int64_t to_wall_time(sumac_time time, const sumac_zone *zone)
{
    return zone->period_count ? time + zone_get_offset(zone, time, nullptr, nullptr) * TIME_SECOND : time;
}

bool output_column_init(sumac_output_column *column, const sumac_result_schema *schema, size_t index,
                        sumac_expr_pool *exprs, sumac_arena *arena, sumac_error *err)
{
    const sumac_field *field = &schema->fields[index];
    bool may_be_total_label = schema->is_pivot && field->key_bit;
    sumac_column_type type =
        field->type == TYPE_CELL && !may_be_total_label ? field->hints.type : COLUMN_TYPE_NONE;
    bool has_double_cells = type == COLUMN_TYPE_NUMBER && field->hints.float_bytes;
    sumac_use use = has_double_cells              ? USE_RAW
                    : type == COLUMN_TYPE_NUMBER  ? USE_NUMBER
                    : column_type_is_time(type)   ? USE_TIME
                    : type == COLUMN_TYPE_BOOLEAN ? USE_CONDITION
                                                  : USE_RAW;
    *column =
        (sumac_output_column){.field = field,
                              .name = escape_invalid_utf8(field->name, arena),
                              .zone = schema->zone,
                              .is_time_of_day = type == COLUMN_TYPE_TIME_OF_DAY,
                              .has_double_cells = has_double_cells,
                              .is_json = type_is_text(field->type) && field->hints.type == COLUMN_TYPE_JSON};
    sumac_expr source = expr_pool_add_column(exprs, (uint32_t)index, field->type, field->name, field->hints);
    if (!expr_pool_convert_for_use(exprs, source, use, &column->expr, err))
        return false;
    column->type = type == COLUMN_TYPE_DATE ? TYPE_DATE
                   : column->is_time_of_day ? TYPE_TIME
                                            : expr_pool_get_type(exprs, column->expr);
    return true;
}

static bool fail_unfit_cell(const sumac_output_column *column, sumac_error *err)
{
    sumac_add_context(err, "cannot write a typed Parquet column");
    return sumac_set_hint(err, "Write it as text with --type '%.*s=text', or cast it to VARCHAR.",
                          TEXT_ARG(column->field->name));
}

static bool fail_cell_type(const sumac_output_column *column, sumac_text cell, const char *expected,
                           sumac_error *err)
{
    sumac_fail(err, SUMAC_EDATA, nullptr, "column \"%.*s\": \"%.*s\" is not %s",
               TEXT_ARG(column->field->name), TEXT_ARG(cell), expected);
    return fail_unfit_cell(column, err);
}

static uint32_t count_digits(uint64_t magnitude)
{
    uint32_t digit_count = 0;
    while (digit_count < countof(number_powers_of_ten) &&
           magnitude >= (uint64_t)number_powers_of_ten[digit_count])
        digit_count++;
    return digit_count;
}

static void widen_decimal(sumac_output_column *column, uint32_t digit_count, uint32_t scale)
{
    column->scale = MAX(column->scale, scale);
    column->integer_digits = MAX(column->integer_digits, digit_count - MIN(digit_count, scale));
}

static void measure_wide_number(sumac_output_column *column, sumac_number number, sumac_arena *arena)
{
    sumac_buffer text = {};
    number_format(number, &text);
    uint32_t scale = number_get_scale(number);
    size_t integer_digits = text.len - (text.data[0] == '-') - (scale ? scale + 1 : 0);
    widen_decimal(column, (uint32_t)integer_digits + scale, scale);
    buffer_free(&text);
    int64_t integer;
    column->exceeds_int64 |= !number_to_int64(number, &integer);
    sumac_number rounded = number_from_double(number_to_double(number), arena);
    column->exceeds_double |= rounded == WORD_NULL || number_compare(rounded, number) != 0;
}

/*
 * Returns true if `numbers` are all below 10^`integer_digits` and have one scale that was seen before, with
 * so few digits that a double holds them.
 */
static bool are_already_covered(const sumac_output_column *column, const sumac_number *numbers, size_t count)
{
    uint32_t scale = number_get_tag(numbers[0]), digit_count = MIN(column->integer_digits + scale, DBL_DIG);
    uint64_t max_coefficient = (uint64_t)number_powers_of_ten[digit_count] - 1, sign_bits = 0;
    int64_t tag_differences = 0;
    for (size_t i = 0; i < count; i++) {
        tag_differences |= numbers[i] ^ numbers[0];
        /* The magnitude of the coefficient, in a form that is vectorized. */
        uint64_t bits = (uint64_t)numbers[i], sign = bits >> 63;
        sign_bits |= max_coefficient - (((bits ^ -sign) >> NUMBER_TAG_BITS) + sign);
    }
    return number_get_tag(tag_differences) == 0 && scale <= MIN(column->scale, NUMBER_MAX_SCALE) &&
           !(sign_bits >> 63);
}

static void measure_numbers(sumac_output_column *column, const sumac_number *numbers, size_t count,
                            sumac_arena *arena)
{
    /* For each scale, the largest magnitude. Decimals of up to 15 digits survive conversion to a double. */
    uint64_t magnitudes[NUMBER_TAG_MASK + 1] = {}, scale_mask = 0;
    if (are_already_covered(column, numbers, count))
        return;
    for (size_t i = 0; i < count; i++) {
        uint64_t magnitude = (uint64_t)llabs(number_get_coefficient(numbers[i]));
        unsigned tag = number_get_tag(numbers[i]);
        scale_mask |= UINT64_C(1) << tag;
        if (magnitude > magnitudes[tag])
            magnitudes[tag] = magnitude;
    }
    bool has_long_numbers = false;
    for (uint32_t scale = 0; scale <= NUMBER_MAX_SCALE; scale++) {
        if (scale_mask >> scale & 1) {
            widen_decimal(column, count_digits(magnitudes[scale]), scale);
            has_long_numbers |= count_digits(magnitudes[scale]) > DBL_DIG;
        }
    }
    for (size_t i = 0; scale_mask >> NUMBER_WIDE & 1 && i < count; i++)
        if (number_get_tag(numbers[i]) == NUMBER_WIDE)
            measure_wide_number(column, numbers[i], arena);
    for (size_t i = 0; has_long_numbers && !column->exceeds_double && i < count; i++)
        if (number_is_narrow(numbers[i]))
            column->exceeds_double =
                number_compare(number_from_double(number_to_double(numbers[i]), arena), numbers[i]) != 0;
}

[[nodiscard]] static bool parse_times_of_day(const sumac_output_column *column, sumac_vector *values,
                                             size_t count, sumac_arena *arena, sumac_error *err)
{
    int64_t *words = arena_alloc(arena, count * sizeof *words);
    for (size_t i = 0; i < count; i++) {
        sumac_text cell = values->cells[i];
        words[i] = WORD_NULL;
        if (!text_is_null(cell) && !cell_is_null_token(cell) &&
            (!time_parse_time_of_day(cell, &words[i]) || words[i] >= TIME_DAY))
            return fail_cell_type(column, cell, "a time of day", err);
    }
    *values = (sumac_vector){.type = TYPE_TIME, .words = words};
    return true;
}

[[nodiscard]] static bool parse_double(sumac_text cell, double *value)
{
    char text[DBL_MAX_10_EXP + 2 * DBL_DECIMAL_DIG] = {}, *end;
    memcpy(text, cell.data, MIN(cell.len, sizeof text - 1));
    *value = strtod(text, &end);
    return cell.len && end == text + cell.len;
}

size_t store_double_cells(const sumac_text *cells, size_t count, int64_t *words)
{
    size_t value_count = 0;
    for (size_t i = 0; i < count; i++) {
        double value = 0;
        if (!text_is_null(cells[i]))
            words[value_count++] = parse_double(cells[i], &value) ? (int64_t)load_u64(&value) : 0;
    }
    return value_count;
}

bool output_column_convert(sumac_output_column *column, sumac_evaluator *eval, size_t row_count,
                           sumac_vector *values, sumac_arena *arena, sumac_error *err)
{
    *values = evaluator_compute_vector(eval, column->expr, (sumac_selection){.count = row_count});
    const bool *bad_rows = evaluator_get_bad_rows(eval);
    if (bad_rows) {
        evaluator_get_row_error(eval, (size_t)((const bool *)memchr(bad_rows, true, row_count) - bad_rows),
                                err);
        return fail_unfit_cell(column, err);
    }
    if (column->is_time_of_day)
        return parse_times_of_day(column, values, row_count, arena, err);
    if (column->type == TYPE_NUMBER)
        measure_numbers(column, values->words, row_count, arena);
    for (size_t i = 0; column->has_double_cells && i < row_count; i++)
        if (!text_is_null(values->cells[i]) && !parse_double(values->cells[i], &(double){}))
            return fail_cell_type(column, values->cells[i], "a number", err);
    for (size_t i = 0; column->is_json && i < row_count; i++)
        column->is_json = text_is_null(values->cells[i]) ||
                          json_is_writable_cell(values->cells[i], values->type == TYPE_CELL);
    /* A late timestamp among dates makes the column one of timestamps. */
    for (size_t i = 0; column->type == TYPE_DATE && values->type == TYPE_TIME && i < row_count; i++)
        if (values->words[i] != WORD_NULL && to_wall_time(values->words[i], column->zone) % TIME_DAY)
            column->type = TYPE_TIME;
    return true;
}

static void set_type(sumac_output_column *column, sumac_physical_type physical_type,
                     sumac_logical_type logical_type)
{
    column->physical_type = physical_type;
    column->logical_type = logical_type;
}

static void choose_number_type(sumac_output_column *column)
{
    uint32_t digit_count = column->integer_digits + column->scale;
    bool is_inexact = column->field->hints.is_inexact, exceeds_decimal = digit_count > WIDE_DECIMAL_DIGITS;
    /* An inexact column that no decimal holds either is rounded, rather than written as text. */
    if (column->exceeds_double ? is_inexact && exceeds_decimal && column->integer_digits <= DBL_MAX_10_EXP
                               : is_inexact || exceeds_decimal)
        set_type(column, PHYSICAL_DOUBLE, LOGICAL_NONE);
    else if (column->scale == 0 && !column->exceeds_int64)
        set_type(column, PHYSICAL_INT64, LOGICAL_NONE);
    else if (digit_count <= WIDE_DECIMAL_DIGITS)
        set_type(column, digit_count <= INT64_DECIMAL_DIGITS ? PHYSICAL_INT64 : PHYSICAL_FIXED_BYTES,
                 LOGICAL_DECIMAL);
    else
        set_type(column, PHYSICAL_BYTE_ARRAY, LOGICAL_STRING);
}

void output_column_finish(sumac_output_column *column)
{
    if (column->type == TYPE_NUMBER)
        choose_number_type(column);
    else if (column->type == TYPE_TIME)
        set_type(column, PHYSICAL_INT64, column->is_time_of_day ? LOGICAL_TIME : LOGICAL_TIMESTAMP);
    else if (column->type == TYPE_DATE)
        set_type(column, PHYSICAL_INT32, LOGICAL_DATE);
    else if (column->has_double_cells)
        set_type(column, PHYSICAL_DOUBLE, LOGICAL_NONE);
    else if (column->type == TYPE_BOOL)
        set_type(column, PHYSICAL_BOOLEAN, LOGICAL_NONE);
    else
        set_type(column, PHYSICAL_BYTE_ARRAY, column->is_json ? LOGICAL_JSON : LOGICAL_STRING);
}

static sumac_i128 rescale_number(sumac_number number, uint32_t scale)
{
    sumac_i128 coefficient = 0;
    number_to_i128(number, &coefficient);
    for (uint32_t exponent = number_get_scale(number); exponent < scale; exponent++)
        coefficient *= 10;
    return coefficient;
}

static void store_numbers_as_bytes(const sumac_output_column *column, const sumac_number *numbers,
                                   size_t count, sumac_text *cells, sumac_arena *arena)
{
    sumac_buffer text = {};
    for (size_t i = 0; i < count; i++, text.len = 0) {
        if (column->logical_type == LOGICAL_DECIMAL) {
            sumac_u128 bits = (sumac_u128)rescale_number(numbers[i], column->scale);
            pack_word(&text, __builtin_bswap64((uint64_t)(bits >> 64)));
            pack_word(&text, __builtin_bswap64((uint64_t)bits));
        } else {
            number_format(numbers[i], &text);
        }
        cells[i] = arena_copy(arena, buffer_get_text(&text));
    }
    buffer_free(&text);
}

static void store_numbers_as_doubles(int64_t *words, size_t count)
{
    constexpr int64_t MAX_EXACT_INTEGER = INT64_C(1) << DBL_MANT_DIG;
    for (size_t i = 0; i < count; i++) {
        int64_t coefficient = number_get_coefficient(words[i]);
        unsigned scale = number_get_tag(words[i]);
        /* The quotient of two exact doubles is correctly rounded. */
        double value =
            LIKELY(scale < countof(number_powers_of_ten) && llabs(coefficient) <= MAX_EXACT_INTEGER)
                ? (double)coefficient / (double)number_powers_of_ten[scale]
                : number_to_double(words[i]);
        words[i] = (int64_t)load_u64(&value);
    }
}

static void store_numbers_as_integers(int64_t *words, size_t count, uint32_t scale)
{
    int64_t tag_differences = 0;
    for (size_t i = 0; i < count; i++)
        tag_differences |= words[i] ^ scale;
    if (number_get_tag(tag_differences) == 0) {
        for (size_t i = 0; i < count; i++)
            words[i] = number_get_coefficient(words[i]);
        return;
    }
    for (size_t i = 0; i < count; i++)
        words[i] =
            LIKELY(number_is_narrow(words[i]))
                ? number_get_coefficient(words[i]) * number_powers_of_ten[scale - number_get_tag(words[i])]
                : (int64_t)rescale_number(words[i], scale);
}

void output_column_store_words(const sumac_output_column *column, int64_t *words, size_t count,
                               sumac_text *cells, sumac_arena *arena)
{
    uint32_t scale = column->scale;
    if (output_column_stores_bytes(column)) {
        store_numbers_as_bytes(column, words, count, cells, arena);
    } else if (column->physical_type == PHYSICAL_DOUBLE) {
        store_numbers_as_doubles(words, count);
    } else if (column->type == TYPE_NUMBER) {
        store_numbers_as_integers(words, count, scale);
    } else if (column->type == TYPE_DATE) {
        for (size_t i = 0; i < count; i++)
            words[i] = floor_divide(to_wall_time(words[i], column->zone), TIME_DAY);
    }
}

static void write_logical_type(const sumac_output_column *column, int32_t precision,
                               sumac_thrift_struct *element)
{
    sumac_thrift_struct type = thrift_begin_struct(element, 10),
                        parameters = thrift_begin_struct(&type, column->logical_type);
    if (column->logical_type == LOGICAL_DECIMAL) {
        thrift_write_i32(&parameters, 1, (int32_t)column->scale);
        thrift_write_i32(&parameters, 2, precision);
    } else if (column->type == TYPE_TIME) {
        thrift_write_bool(&parameters, 1, !column->is_time_of_day); /* isAdjustedToUTC */
        sumac_thrift_struct unit = thrift_begin_struct(&parameters, 2);
        thrift_write_empty_struct(&unit, PARQUET_MICROS);
        thrift_end_struct(&unit);
    }
    thrift_end_struct(&parameters);
    thrift_end_struct(&type);
}

/* Writes a SchemaElement. The numbers are the field ids of parquet.thrift. */
void output_column_write_schema(const sumac_output_column *column, sumac_buffer *out)
{
    static const sumac_converted_type converted_types[] = {
        [LOGICAL_STRING] = CONVERTED_UTF8,      [LOGICAL_JSON] = CONVERTED_JSON,
        [LOGICAL_DECIMAL] = CONVERTED_DECIMAL,  [LOGICAL_DATE] = CONVERTED_DATE,
        [LOGICAL_TIME] = CONVERTED_TIME_MICROS, [LOGICAL_TIMESTAMP] = CONVERTED_TIMESTAMP_MICROS};
    bool is_wide = column->physical_type == PHYSICAL_FIXED_BYTES;
    int32_t precision = (int32_t)(is_wide ? WIDE_DECIMAL_DIGITS : INT64_DECIMAL_DIGITS);
    sumac_thrift_struct element = {.out = out};
    thrift_write_i32(&element, 1, column->physical_type);
    if (is_wide)
        thrift_write_i32(&element, 2, WIDE_DECIMAL_BYTES);
    thrift_write_i32(&element, 3, REPETITION_OPTIONAL);
    thrift_write_binary(&element, 4, column->name);
    if (column->logical_type != LOGICAL_NONE)
        thrift_write_i32(&element, 6, converted_types[column->logical_type]);
    if (column->logical_type == LOGICAL_DECIMAL) {
        thrift_write_i32(&element, 7, (int32_t)column->scale);
        thrift_write_i32(&element, 8, precision);
    }
    if (column->logical_type != LOGICAL_NONE)
        write_logical_type(column, precision, &element);
    thrift_end_struct(&element);
}
