#include "worker/scan/parquet/convert.h"

#include "common/batch/escape.h"
#include "common/value/binary_float.h"
#include "common/value/calendar.h"

#include <inttypes.h>
#include <math.h>

constexpr int64_t JULIAN_DAY_OF_1970 = 2440588;
constexpr size_t DECIMAL_MAX_BYTES = 512;
/* Leaves a margin for a zone's offset, and excludes the values that writers use for an infinite time. */
constexpr int64_t MAX_TIME = INT64_MAX - 2 * TIME_DAY;

static bool is_integer(const sumac_parquet_node *leaf)
{
    return leaf->physical_type == PHYSICAL_INT32 || leaf->physical_type == PHYSICAL_INT64;
}

sumac_type parquet_get_leaf_type(const sumac_parquet_node *leaf)
{
    if (leaf->physical_type == PHYSICAL_BOOLEAN)
        return TYPE_BOOL;
    if (leaf->physical_type == PHYSICAL_INT96 ||
        (is_integer(leaf) && leaf->logical_type == LOGICAL_TIMESTAMP))
        return TYPE_TIME;
    if (is_integer(leaf) && leaf->logical_type == LOGICAL_DATE)
        return TYPE_DATE;
    bool is_number = (is_integer(leaf) && leaf->logical_type != LOGICAL_TIME) ||
                     leaf->logical_type == LOGICAL_DECIMAL || parquet_is_floating_point(leaf);
    return is_number ? TYPE_NUMBER : TYPE_CELL;
}

sumac_type conversion_get_type(const sumac_conversion *conversion)
{
    return conversion->mode == CONVERT_TYPED         ? parquet_get_leaf_type(conversion->leaf)
           : conversion->mode == CONVERT_DOUBLE_BITS ? TYPE_DOUBLE_BITS
                                                     : TYPE_CELL;
}

static int64_t load_integer(const sumac_parquet_node *leaf, const char *values, size_t i)
{
    return leaf->value_bytes == 4 ? (int32_t)parquet_load_u32(values + 4 * i)
                                  : (int64_t)load_u64(values + 8 * i);
}

static sumac_text get_bytes(const sumac_parquet_node *leaf, const void *values, size_t i)
{
    return leaf->value_bytes ? (sumac_text){(const char *)values + i * leaf->value_bytes, leaf->value_bytes}
                             : ((const sumac_text *)values)[i];
}

static void convert_integers(const sumac_parquet_node *leaf, const char *restrict values, size_t count,
                             sumac_number *restrict numbers, sumac_arena *arena)
{
    unsigned scale = leaf->scale;
    uint64_t excess_bits = scale > NUMBER_MAX_SCALE;
    if (leaf->value_bytes == 4) {
        int64_t mask = leaf->is_unsigned ? (int64_t)UINT32_MAX : -1;
        for (size_t i = 0; i < count; i++)
            numbers[i] = number_make_narrow((int32_t)parquet_load_u32(values + 4 * i) & mask, scale);
    } else {
        constexpr int COEFFICIENT_BITS = 64 - NUMBER_TAG_BITS;
        uint64_t bias = leaf->is_unsigned ? 0 : UINT64_C(1) << (COEFFICIENT_BITS - 1);
        for (size_t i = 0; i < count; i++) {
            uint64_t value = load_u64(values + 8 * i);
            numbers[i] = number_make_narrow((int64_t)value, scale);
            excess_bits |= value + bias;
        }
        excess_bits = excess_bits >> (COEFFICIENT_BITS - leaf->is_unsigned) || scale > NUMBER_MAX_SCALE;
    }
    for (size_t i = 0; excess_bits && i < count; i++) {
        sumac_i128 value = load_integer(leaf, values, i);
        if (leaf->is_unsigned && value < 0)
            value += (sumac_i128)1 << 8 * leaf->value_bytes;
        numbers[i] = number_from_i128(value, scale, arena);
    }
}

/* `bytes` is a big-endian integer in two's complement. */
static sumac_number convert_decimal(sumac_text bytes, uint32_t scale, sumac_arena *arena)
{
    if (LIKELY(bytes.len <= sizeof(sumac_i128))) {
        sumac_u128 bits = (sumac_u128)text_load_word(bytes, 0) << 64 | text_load_word(bytes, 8);
        return number_from_i128((sumac_i128)bits >> (128 - 8 * bytes.len) % 128, scale, arena);
    }
    mpz_t coefficient, modulus;
    mpz_inits(coefficient, modulus, nullptr);
    mpz_import(coefficient, bytes.len, 1, 1, 0, 0, bytes.data);
    if (bytes.data[0] & 0x80)
        mpz_setbit(modulus, 8 * bytes.len);
    mpz_sub(coefficient, coefficient, modulus);
    sumac_number number = number_from_mpz(coefficient, scale, arena);
    mpz_clears(coefficient, modulus, nullptr);
    return number;
}

static double load_half_float(const char *bytes)
{
    int bits = (uint8_t)bytes[0] | (uint8_t)bytes[1] << 8, exponent = bits >> 10 & 31, fraction = bits & 1023;
    double magnitude = exponent == 31 ? (fraction ? NAN : INFINITY)
                                      : ldexp(fraction + (exponent ? 1024 : 0), MAX(exponent, 1) - 25);
    return bits >> 15 ? -magnitude : magnitude;
}

static double *load_doubles(const sumac_parquet_node *leaf, const char *values, size_t count,
                            sumac_arena *arena)
{
    double *doubles = arena_alloc(arena, count * sizeof *doubles);
    if (leaf->physical_type == PHYSICAL_DOUBLE)
        return memcpy(doubles, values, count * sizeof *doubles);
    for (size_t i = 0; i < count; i++) {
        float value;
        memcpy(&value, values + i * leaf->value_bytes, sizeof value);
        doubles[i] = leaf->value_bytes == 2 ? load_half_float(values + 2 * i) : value;
    }
    return doubles;
}

/* Stores NULL for an infinity or NaN. Returns false if there is an infinity. */
static bool convert_floats(const sumac_conversion *conversion, const void *values, size_t count,
                           int64_t *words, sumac_arena *arena)
{
    if (conversion->mode == CONVERT_DOUBLE_BITS && conversion->leaf->physical_type == PHYSICAL_DOUBLE)
        return doubles_to_words(values, count, words);
    double *doubles = load_doubles(conversion->leaf, values, count, arena);
    bool is_finite = doubles_to_words(doubles, count, words);
    if (conversion->mode == CONVERT_DOUBLE_BITS)
        return is_finite;
    for (size_t i = 0; conversion->leaf->physical_type != PHYSICAL_DOUBLE && i < count; i++)
        doubles[i] = float_to_shortest_double((float)doubles[i]);
    numbers_from_doubles(doubles, count, words, arena);
    return is_finite;
}

static int64_t scale_to_microseconds(int64_t value, sumac_parquet_time_unit unit)
{
    if (unit == PARQUET_MILLIS)
        return ckd_mul(&value, value, 1000) ? INT64_MAX : value;
    return unit == PARQUET_NANOS ? floor_divide(value, 1000) : value;
}

static int64_t load_time(const sumac_parquet_node *leaf, const char *values, size_t i)
{
    int64_t time;
    if (leaf->physical_type == PHYSICAL_INT96) { /* nanoseconds of the day, then the Julian day */
        int64_t day = (int32_t)parquet_load_u32(values + 12 * i + 8) - JULIAN_DAY_OF_1970;
        return ckd_add(&time, (sumac_i128)day * TIME_DAY,
                       floor_divide((int64_t)load_u64(values + 12 * i), 1000))
                   ? INT64_MAX
                   : time;
    }
    if (leaf->logical_type == LOGICAL_DATE)
        return ckd_mul(&time, load_integer(leaf, values, i), TIME_DAY) ? INT64_MAX : time;
    return scale_to_microseconds(load_integer(leaf, values, i), leaf->time_unit);
}

/* Returns false if a time is out of range. */
static bool convert_times(const sumac_conversion *conversion, const char *restrict values, size_t count,
                          sumac_time *restrict times)
{
    const sumac_parquet_node leaf = *conversion->leaf;
    bool is_in_range = true;
    for (size_t i = 0; i < count; i++) {
        times[i] = load_time(&leaf, values, i);
        is_in_range &= times[i] <= MAX_TIME && times[i] >= -MAX_TIME;
    }
    bool is_wall_time =
        leaf.logical_type == LOGICAL_DATE || (leaf.physical_type != PHYSICAL_INT96 && !leaf.is_utc);
    if (!is_in_range || !is_wall_time || conversion->zone->period_count == 0)
        return is_in_range;
    sumac_wall_span span = {};
    for (size_t i = 0; i < count; i++) {
        int64_t seconds = floor_divide(times[i], TIME_SECOND);
        if (seconds < span.start || seconds >= span.end)
            span = zone_find_wall_span(conversion->zone, seconds);
        times[i] -= span.offset * TIME_SECOND;
    }
    return true;
}

[[nodiscard]] static bool convert_words(const sumac_conversion *conversion, sumac_type type,
                                        const void *values, size_t count, int64_t *words, sumac_arena *arena,
                                        sumac_error *err)
{
    const sumac_parquet_node *leaf = conversion->leaf;
    if (type == TYPE_TIME || type == TYPE_DATE)
        return convert_times(conversion, values, count, words) ||
               sumac_fail(err, SUMAC_EDATA, "Export such values as NULL.",
                          "a time is infinite, or more than 290,000 years from 1970");
    if (parquet_is_floating_point(leaf))
        return convert_floats(conversion, values, count, words, arena) ||
               type_is_text(conversion_get_type(conversion)) ||
               parquet_fail_damaged(err, "an infinity contradicts the column's statistics");
    if (is_integer(leaf)) {
        convert_integers(leaf, values, count, words, arena);
        return true;
    }
    for (size_t i = 0; i < count; i++) {
        sumac_text bytes = get_bytes(leaf, values, i);
        if (bytes.len > DECIMAL_MAX_BYTES)
            return sumac_fail(err, SUMAC_EDATA, nullptr, "a decimal exceeds the limit of 512 bytes");
        words[i] =
            type == TYPE_BOOL ? parquet_load_u32(bytes.data) : convert_decimal(bytes, leaf->scale, arena);
    }
    return true;
}

static void format_time_of_day(uint64_t microseconds, sumac_buffer *out)
{
    uint64_t seconds = microseconds / TIME_SECOND, fraction = microseconds % TIME_SECOND;
    buffer_printf(out, "%02" PRIu64 ":%02" PRIu64 ":%02" PRIu64, seconds / 3600, seconds / 60 % 60,
                  seconds % 60);
    if (fraction)
        buffer_printf(out, ".%06" PRIu64, fraction);
    while (fraction && out->data[out->len - 1] == '0')
        out->len--;
}

static void format_uuid(sumac_text bytes, sumac_buffer *out)
{
    for (size_t i = 0; i < bytes.len; i++) {
        if (i >= 4 && i <= 10 && i % 2 == 0)
            buffer_append_byte(out, '-');
        buffer_append_byte(out, "0123456789abcdef"[(uint8_t)bytes.data[i] >> 4]);
        buffer_append_byte(out, "0123456789abcdef"[bytes.data[i] & 15]);
    }
}

/* `bytes` holds the months, days and milliseconds. */
static void format_interval(const char *bytes, sumac_buffer *out)
{
    uint32_t months = parquet_load_u32(bytes), days = parquet_load_u32(bytes + 4),
             milliseconds = parquet_load_u32(bytes + 8);
    if (months)
        buffer_printf(out, "%" PRIu32 " month%s ", months, months == 1 ? "" : "s");
    if (days)
        buffer_printf(out, "%" PRIu32 " day%s ", days, days == 1 ? "" : "s");
    if (milliseconds || (!months && !days))
        format_time_of_day(milliseconds * UINT64_C(1000), out);
    else
        out->len--;
}

static const sumac_text *convert_cells(const sumac_parquet_node *leaf, const void *values, size_t count,
                                       sumac_arena *arena)
{
    if (leaf->physical_type == PHYSICAL_BYTE_ARRAY)
        return values;
    sumac_text *cells = arena_alloc(arena, count * sizeof *cells);
    sumac_buffer text = {};
    for (size_t i = 0; i < count; i++, text.len = 0) {
        sumac_text bytes = get_bytes(leaf, values, i);
        if (is_integer(leaf))
            format_time_of_day((uint64_t)load_time(leaf, values, i), &text);
        else if (leaf->logical_type == LOGICAL_UUID)
            format_uuid(bytes, &text);
        else if (leaf->logical_type == LOGICAL_INTERVAL && bytes.len == 12)
            format_interval(bytes.data, &text);
        cells[i] = text.len ? arena_copy(arena, buffer_get_text(&text)) : bytes;
    }
    buffer_free(&text);
    return cells;
}

/* Formats `typed`, which was converted from `values`, as text or JSON. */
static const sumac_text *format_cells(const sumac_conversion *conversion, const sumac_vector *typed,
                                      const void *values, size_t count, sumac_arena *arena)
{
    const sumac_parquet_node *leaf = conversion->leaf;
    const double *doubles =
        parquet_is_floating_point(leaf) ? load_doubles(leaf, values, count, arena) : nullptr;
    sumac_text *cells = arena_alloc(arena, count * sizeof *cells);
    sumac_buffer text = {};
    for (size_t i = 0; i < count; i++, text.len = 0) {
        bool is_infinite = doubles && isinf(doubles[i]);
        if (vector_is_null(typed, i) && !is_infinite) {
            cells[i] = TEXT_NULL;
            continue;
        }
        bool is_quoted = conversion->mode == CONVERT_TO_JSON &&
                         (is_infinite || (typed->type != TYPE_NUMBER && typed->type != TYPE_BOOL));
        if (is_quoted)
            buffer_append_byte(&text, '"');
        if (is_infinite)
            buffer_append_text(&text, doubles[i] < 0 ? TEXT("-inf") : TEXT("inf"));
        else if (type_is_text(typed->type))
            escape_json(&text, typed->cells[i]);
        else
            vector_format(typed, i, conversion->zone, &text);
        if (is_quoted)
            buffer_append_byte(&text, '"');
        cells[i] = arena_copy(arena, buffer_get_text(&text));
    }
    buffer_free(&text);
    return cells;
}

bool parquet_convert_values(const sumac_conversion *conversion, const void *values, size_t count,
                            sumac_vector *out, sumac_arena *arena, sumac_error *err)
{
    sumac_vector typed = {.type = parquet_get_leaf_type(conversion->leaf)};
    if (type_is_text(typed.type)) {
        typed.cells = convert_cells(conversion->leaf, values, count, arena);
    } else {
        int64_t *words = arena_alloc(arena, count * sizeof *words);
        if (!convert_words(conversion, typed.type, values, count, words, arena, err))
            return false;
        typed.words = words;
    }
    *out = (sumac_vector){.type = conversion_get_type(conversion)};
    if (!type_is_text(out->type))
        out->words = typed.words;
    else if (type_is_text(typed.type) && conversion->mode != CONVERT_TO_JSON)
        out->cells = typed.cells;
    else
        out->cells = format_cells(conversion, &typed, values, count, arena);
    return true;
}
