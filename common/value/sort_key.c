/*
 * Sort keys. The first byte is a tag for the kind. A descending key is the ascending key with all bits
 * inverted.
 *
 *     number   tag, integer part, fraction   a negative number is the inverted key of its magnitude
 *     time     tag, 8 bytes
 *     text     tag, escaped bytes, 0
 *
 * The integer part is doubled, plus one if a fraction follows. The tag holds its length in bytes and its top
 * three bits. The fraction is stored in groups of 2, 4, then 12 digits, each doubled, plus one if another
 * group follows. The key of a cell that holds a number or a time ends with its text, as a tie-breaker.
 */
#include "common/value/number_internal.h"
#include "common/value/order.h"
#include "common/value/text_precheck.h"

#include <endian.h>

constexpr int TAG_NULL_FIRST = 0x01;
constexpr int TAG_NULL_TOKEN_FIRST = 0x02;
constexpr int TAG_ZERO_DATE = 0x03; /* 0000-00-00 is encoded as text, but precedes every date */
constexpr int TAG_ZERO =
    0x80; /* larger numbers use tags up to TAG_HUGE; negative numbers use the inverted tags */
constexpr int TAG_HUGE = 0xc0;
constexpr int TAG_TIME = 0xc1;
constexpr int TAG_TEXT = 0xc2;
constexpr int TAG_NULL_TOKEN_LAST = 0xfd;
constexpr int TAG_NULL_LAST = 0xfe;

/* The order of a number's text relative to its canonical text, which most cells equal. */
enum { BEFORE_CANONICAL = 1, EQUALS_CANONICAL, AFTER_CANONICAL };

constexpr int END_OF_TEXT = 0;
constexpr int ESCAPE = 1;
constexpr int SHORT_DIGITS = 17;
constexpr size_t MAX_SHORT_BYTES = 24;

static void invert_bytes(sumac_buffer *out, size_t start)
{
    for (size_t offset = start; offset < out->len; offset += 8)
        store_u64(out->data + offset, ~load_u64(out->data + offset));
}

static void append_text(sumac_text text, sumac_buffer *out)
{
    char *dest = buffer_reserve(out, text.len + 1);
    uint64_t low_bytes = 0;
    size_t offset = 0;
    for (; offset < text.len; offset += 8) {
        uint64_t word = load_u64(text.data + offset);
        low_bytes |= swar_flag_below(word, ESCAPE + 1) << 8 * (8 - MIN(text.len - offset, 8));
        store_u64(dest + offset, word);
    }
    if (LIKELY(!low_bytes)) {
        dest += text.len;
    } else {
        dest = buffer_reserve(out, 2 * text.len + 1);
        for (offset = 0; offset < text.len; offset++) {
            bool is_low = (unsigned char)text.data[offset] <= ESCAPE;
            *dest = ESCAPE;
            dest += is_low;
            *dest++ = (char)(text.data[offset] + is_low);
        }
    }
    *dest++ = END_OF_TEXT;
    buffer_set_end(out, dest);
}

/* `integer_part` must be below 10^SHORT_DIGITS. */
static char *put_integer_part(char *dest, uint64_t integer_part, bool has_fraction)
{
    uint64_t doubled = 2 * integer_part + has_fraction;
    unsigned len = (unsigned)(64 - __builtin_clzll(doubled | 1) + 4) / 8;
    store_u64(dest, htobe64(doubled << 8 * (7 - len)) + TAG_ZERO + UINT64_C(8) * len);
    return dest + 1 + len;
}

static unsigned get_group_width(size_t index)
{
    return index < 2 ? 2 + 2 * (unsigned)index : 12;
}

static char *put_group(char *dest, uint64_t group, unsigned digit_count, bool has_more)
{
    store_u64(dest, htobe64((2 * group + has_more) << (64 - 4 * digit_count)));
    return dest + digit_count / 2;
}

static void append_short_magnitude(uint64_t magnitude, unsigned scale, sumac_buffer *out)
{
    char *dest = buffer_reserve(out, MAX_SHORT_BYTES);
    uint64_t integer_part = magnitude, fraction = 0;
    if (scale) {
        integer_part = magnitude / (uint64_t)number_powers_of_ten[scale];
        fraction =
            magnitude % (uint64_t)number_powers_of_ten[scale] * (uint64_t)number_powers_of_ten[18 - scale];
    }
    dest = put_integer_part(dest, integer_part, fraction != 0);
    static const uint64_t divisors[] = {10000000000000000, 1000000000000, 1};
#pragma GCC unroll 3 /* makes the divisors compile-time constants */
    for (size_t i = 0; i < countof(divisors); i++) {
        if (fraction)
            dest = put_group(dest, fraction / divisors[i], get_group_width(i), fraction % divisors[i] != 0);
        fraction %= divisors[i];
    }
    buffer_set_end(out, dest);
}

/*
 * Appends the same encoding as append_short_magnitude for any `number`, using its decimal text. An integer
 * part longer than SHORT_DIGITS is stored as its length, then its digits.
 */
static NEVER_INLINE void append_long_magnitude(sumac_number number, sumac_buffer *out)
{
    sumac_buffer text = {};
    number_format(number, &text);
    const char *start = text.data + (text.data[0] == '-'), *end = text.data + text.len;
    const char *fraction = end - number_get_scale(number);
    sumac_text integer_part = text_from_range(start, fraction - (fraction < end));
    while (end > fraction && end[-1] == '0')
        end--;

    if (integer_part.len <= SHORT_DIGITS) {
        uint64_t value = 0;
        for (size_t i = 0; i < integer_part.len; i++)
            value = value * 10 + (uint64_t)(integer_part.data[i] - '0');
        buffer_set_end(out, put_integer_part(buffer_reserve(out, MAX_SHORT_BYTES), value, fraction < end));
    } else {
        pack_word(out, htobe64(integer_part.len) + TAG_HUGE);
        buffer_append_text(out, integer_part);
        buffer_append_byte(out, (char)(fraction < end));
    }
    for (size_t index = 0; fraction < end; index++) {
        uint64_t group = 0;
        for (unsigned i = 0; i < get_group_width(index); i++)
            group = group * 10 + (fraction < end ? (uint64_t)(*fraction++ - '0') : 0);
        buffer_set_end(out, put_group(buffer_reserve(out, MAX_SHORT_BYTES), group, get_group_width(index),
                                      fraction < end));
    }
    buffer_free(&text);
}

static void append_number(sumac_number number, sumac_buffer *out)
{
    size_t start = out->len;
    uint64_t magnitude = abs_i64(number_get_coefficient(number));
    bool is_short = number_get_tag(number) <= 18 && magnitude < (uint64_t)number_powers_of_ten[SHORT_DIGITS];
    if (LIKELY(is_short))
        append_short_magnitude(magnitude, number_get_tag(number), out);
    else
        append_long_magnitude(number, out);
    if (is_short ? number < 0 : number_get_sign(number) < 0)
        invert_bytes(out, start);
}

static void append_time(int64_t word, sumac_buffer *out)
{
    buffer_append_byte(out, (char)TAG_TIME);
    pack_word(out, htobe64((uint64_t)word ^ UINT64_C(1) << 63));
}

/* Returns true if `cell` has the form of 12.50 or -0.7, with at most eight bytes after the sign. */
static bool is_small_decimal(sumac_text cell, sumac_number number)
{
    sumac_text digits = text_skip(cell, cell.data[0] == '-' && number < 0);
    size_t scale = number_get_tag(number), point_index = digits.len - scale - 1;
    if (digits.len > 8 || scale == 0 || digits.len < scale + 2 || digits.data[point_index] != '.' ||
        (digits.data[0] == '0' && point_index > 1))
        return false;
    uint64_t word = digits_load(digits.data) & ~(UINT64_C(0xff) << 8 * point_index);
    return !digits_flag_invalid(word << (64 - 8 * digits.len));
}

static int compare_with_canonical(sumac_text cell, sumac_number number, sumac_arena *scratch,
                                  sumac_buffer *out)
{
    if (is_small_decimal(cell, number))
        return cell.data[cell.len - 1] == '0';
    size_t start = out->len;
    number_format(number_normalize(number, scratch), out);
    int order = text_compare(cell, text_from_range(out->data + start, out->data + out->len));
    out->len = start;
    return order;
}

static void append_tie_breaker(sumac_text cell, sumac_number number, sumac_arena *scratch, sumac_buffer *out)
{
    int order = compare_with_canonical(cell, number, scratch, out);
    buffer_append_byte(out, (char)(order < 0   ? BEFORE_CANONICAL
                                   : order > 0 ? AFTER_CANONICAL
                                               : EQUALS_CANONICAL));
    if (order)
        append_text(cell, out);
}

/*
 * The fast path for the most common numbers: up to eight digits with no leading zero. Returns false for any
 * other `cell`, or if its `rank` is not its value.
 */
[[nodiscard]] static bool try_append_small_integer(sumac_text cell, sumac_number rank, bool with_tie_breaker,
                                                   sumac_buffer *out)
{
    if (cell.len - 1 >= 8 || (cell.data[0] == '0' && cell.len > 1))
        return false;
    uint64_t word = digits_load(cell.data) << (64 - 8 * cell.len);
    uint64_t value = digits_to_integer(word);
    if (digits_flag_invalid(word) || (rank != WORD_NULL && rank != number_make_narrow((int64_t)value, 0)))
        return false;
    char *dest = put_integer_part(buffer_reserve(out, MAX_SHORT_BYTES), value, false);
    *dest = EQUALS_CANONICAL;
    buffer_set_end(out, dest + with_tie_breaker);
    return true;
}

static void append_cell(const sumac_vector *vector, size_t row, bool with_tie_breaker,
                        const sumac_time_rules *rules, sumac_buffer *out)
{
    sumac_text cell = vector->cells[row];
    sumac_sort_value value = {.kind = CELL_NUMBER, .word = vector->words ? vector->words[row] : WORD_NULL};
    if (try_append_small_integer(cell, value.word, with_tie_breaker, out))
        return;
    sumac_arena scratch = {};
    if (value.word == WORD_NULL && cell_is_definitely_text(cell, rules))
        value.kind = CELL_TEXT;
    else if (value.word == WORD_NULL)
        value = cell_classify_any_style(cell, rules, &scratch);
    if (value.kind == CELL_NUMBER) {
        append_number(value.word, out);
        if (with_tie_breaker)
            append_tie_breaker(cell, value.word, &scratch, out);
    } else if (value.kind == CELL_TIME) {
        append_time(value.word, out);
        if (with_tie_breaker)
            append_text(cell, out);
    } else {
        buffer_append_byte(out, (char)(cell_is_zero_date(cell) ? TAG_ZERO_DATE : TAG_TEXT));
        append_text(cell, out);
    }
    if (UNLIKELY(scratch.blocks))
        arena_free(&scratch);
}

ALWAYS_INLINE void append_key(const sumac_vector *vector, size_t row, sumac_sort_direction direction,
                              bool with_tie_breaker, const sumac_time_rules *rules, sumac_buffer *out)
{
    bool is_null_token = vector->has_null_tokens && (!vector->words || vector->words[row] == WORD_NULL) &&
                         cell_is_null_token(vector->cells[row]);
    if (UNLIKELY(is_null_token && with_tie_breaker)) {
        buffer_append_byte(out, (char)(direction.nulls_first ? TAG_NULL_TOKEN_FIRST : TAG_NULL_TOKEN_LAST));
        append_text(vector->cells[row], out);
        return;
    }
    if (is_null_token || vector_is_null(vector, row)) {
        buffer_append_byte(out, (char)(direction.nulls_first ? TAG_NULL_FIRST : TAG_NULL_LAST));
        return;
    }
    size_t start = out->len;
    if (type_is_text(vector->type))
        append_cell(vector, row, with_tie_breaker, rules, out);
    else if (vector->type == TYPE_NUMBER)
        append_number(vector->words[row], out);
    else if (vector->type == TYPE_BOOL)
        append_number(number_make_narrow(vector->words[row], 0), out);
    else
        append_time(vector->words[row], out);
    if (direction.is_descending)
        invert_bytes(out, start);
}

void sort_key_append(const sumac_vector *vector, size_t row, sumac_sort_direction direction,
                     const sumac_time_rules *rules, sumac_buffer *out)
{
    append_key(vector, row, direction, true, rules, out);
}

void value_key_append(const sumac_vector *vector, size_t row, sumac_sort_direction direction,
                      const sumac_time_rules *rules, sumac_buffer *out)
{
    append_key(vector, row, direction, false, rules, out);
}

/* Maps the nearest double of `number` into the range of the number tags, in order. */
static inline uint64_t compute_number_prefix(sumac_number number)
{
    constexpr int64_t MAX_EXACT_INTEGER = INT64_C(1) << 53;
    constexpr uint64_t SIGN_BIT = UINT64_C(1) << 63;
    int64_t coefficient = number_get_coefficient(number);
    bool has_exact_operands = number_get_tag(number) < countof(number_powers_of_ten) &&
                              coefficient < MAX_EXACT_INTEGER && coefficient > -MAX_EXACT_INTEGER;
    double value = LIKELY(has_exact_operands)
                       ? (double)coefficient / (double)number_powers_of_ten[number_get_tag(number)]
                       : number_to_double(number);
    uint64_t bits = load_u64((const char *)&value), magnitude = (bits & ~SIGN_BIT) >> 1;
    return bits & SIGN_BIT ? SIGN_BIT - magnitude : SIGN_BIT + magnitude;
}

/* Computes the ascending prefix of a row that has no number attached. */
static uint64_t compute_key_prefix(const sumac_vector *vector, size_t row, bool nulls_first,
                                   const sumac_time_rules *rules, sumac_buffer *key)
{
    key->len = 0;
    value_key_append(vector, row, (sumac_sort_direction){.nulls_first = nulls_first}, rules, key);
    int tag = (uint8_t)key->data[0];
    if (!type_is_text(vector->type) || tag < (uint8_t)~TAG_HUGE || tag > TAG_HUGE)
        return text_load_word(buffer_get_text(key), 0);
    sumac_arena scratch = {};
    uint64_t prefix =
        compute_number_prefix(cell_classify_any_style(vector->cells[row], rules, &scratch).word);
    arena_free(&scratch);
    return prefix;
}

void value_keys_compute_prefixes(const sumac_vector *vector, size_t count, sumac_sort_direction direction,
                                 const sumac_time_rules *rules, uint64_t *prefixes)
{
    const sumac_number *numbers =
        vector->type == TYPE_NUMBER || type_is_text(vector->type) ? vector->words : nullptr;
    const uint64_t inversion = direction.is_descending ? UINT64_MAX : 0;
    sumac_buffer key = {};
    for (size_t row = 0; row < count; row++)
        prefixes[row] =
            inversion ^
            (numbers && numbers[row] != WORD_NULL
                 ? compute_number_prefix(numbers[row])
                 : compute_key_prefix(vector, row, direction.nulls_first != direction.is_descending, rules,
                                      &key));
    buffer_free(&key);
}
