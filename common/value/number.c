/* Representation, conversion, formatting and packing of numbers. */
#include "common/value/digits.h"
#include "common/value/number_internal.h"

#include <stdlib.h>

/* These limits exceed any arithmetic result, including sums of products. */
constexpr int PACKED_MAX_SCALE = 4 * NUMBER_MAX_PRODUCT_DIGITS;
constexpr int PACKED_MAX_LIMBS = NUMBER_MAX_PRODUCT_DIGITS / 2;

const int64_t number_powers_of_ten[19] = {
    1,
    10,
    100,
    1000,
    10000,
    100000,
    1000000,
    10000000,
    100000000,
    1000000000,
    10000000000,
    100000000000,
    1000000000000,
    10000000000000,
    100000000000000,
    1000000000000000,
    10000000000000000,
    100000000000000000,
    1000000000000000000,
};

static const sumac_bignum *get_wide(sumac_number number)
{
    return (const sumac_bignum *)((uintptr_t)number >> NUMBER_TAG_BITS); // NOLINT(performance-no-int-to-ptr)
}

static size_t count_limb_bytes(int32_t size)
{
    return (size_t)abs(size) * sizeof(mp_limb_t);
}

/* `limbs` may be unaligned. The last limb must not be zero. */
static sumac_number number_from_limbs(const void *limbs, int32_t size, uint32_t scale, sumac_arena *arena)
{
    if (abs(size) <= 1) {
        sumac_i128 coefficient = size ? size * (sumac_i128)load_u64(limbs) : 0;
        if (fits_narrow(coefficient, scale))
            return number_make_narrow((int64_t)coefficient, scale);
    }
    sumac_bignum *wide = arena_alloc(arena, sizeof *wide + count_limb_bytes(size));
    wide->scale = scale;
    wide->size = size;
    memcpy(wide->limbs, limbs, count_limb_bytes(size));
    return (sumac_number)((uintptr_t)wide << NUMBER_TAG_BITS | NUMBER_WIDE);
}

sumac_number number_from_i128(sumac_i128 coefficient, uint32_t scale, sumac_arena *arena)
{
    if (LIKELY(fits_narrow(coefficient, scale)))
        return number_make_narrow((int64_t)coefficient, scale);
    sumac_u128 magnitude = abs_i128(coefficient);
    int32_t count = magnitude >> 64 ? 2 : magnitude != 0;
    return number_from_limbs(&magnitude, coefficient < 0 ? -count : count, scale, arena);
}

sumac_number number_from_mpz(mpz_srcptr coefficient, uint32_t scale, sumac_arena *arena)
{
    int32_t size = mpz_sgn(coefficient) * (int32_t)mpz_size(coefficient);
    return number_from_limbs(mpz_limbs_read(coefficient), size, scale, arena);
}

sumac_number number_from_scientific(mpz_ptr coefficient, int32_t exponent, sumac_arena *arena)
{
    if (exponent > 0)
        integer_multiply_pow10(coefficient, (uint32_t)exponent);
    return number_from_mpz(coefficient, (uint32_t)MAX(-exponent, 0), arena);
}

sumac_number number_copy(sumac_number number, sumac_arena *arena)
{
    if (LIKELY(number_get_tag(number) != NUMBER_WIDE))
        return number;
    const sumac_bignum *wide = get_wide(number);
    return number_from_limbs(wide->limbs, wide->size, wide->scale, arena);
}

uint32_t number_get_scale(sumac_number number)
{
    return number_is_narrow(number) ? number_get_tag(number) : get_wide(number)->scale;
}

mpz_srcptr number_get_view(sumac_number number, sumac_number_view *view)
{
    if (!number_is_narrow(number))
        return mpz_roinit_n(view->integer, get_wide(number)->limbs, get_wide(number)->size);
    view->limb = abs_i64(number_get_coefficient(number));
    return mpz_roinit_n(view->integer, &view->limb, number < 0 ? -1 : 1);
}

bool number_to_i128(sumac_number number, sumac_i128 *coefficient)
{
    if (LIKELY(number_is_narrow(number))) {
        *coefficient = number_get_coefficient(number);
        return true;
    }
    const sumac_bignum *wide = get_wide(number);
    if (abs(wide->size) > 2)
        return false;
    sumac_u128 magnitude = 0;
    memcpy(&magnitude, wide->limbs, count_limb_bytes(wide->size));
    if (magnitude >> 127)
        return false;
    *coefficient = wide->size < 0 ? -(sumac_i128)magnitude : (sumac_i128)magnitude;
    return true;
}

void number_to_mpz(sumac_number number, mpz_ptr coefficient)
{
    sumac_number_view view;
    mpz_set(coefficient, number_get_view(number, &view));
}

bool number_to_int64(sumac_number number, int64_t *integer)
{
    if (LIKELY(number_get_tag(number) == 0)) {
        *integer = number_get_coefficient(number);
        return true;
    }
    sumac_arena scratch = {};
    sumac_number reduced = number_normalize(number, &scratch);
    sumac_i128 value = 0;
    bool fits = number_get_scale(reduced) == 0 && number_to_i128(reduced, &value) && value == (int64_t)value;
    arena_free(&scratch);
    if (fits)
        *integer = (int64_t)value;
    return fits;
}

void integer_multiply_pow10(mpz_ptr integer, uint32_t exponent)
{
    if (exponent < countof(number_powers_of_ten)) {
        mpz_mul_si(integer, integer, number_powers_of_ten[exponent]);
        return;
    }
    mpz_t power;
    mpz_init(power);
    mpz_ui_pow_ui(power, 10, exponent);
    mpz_mul(integer, integer, power);
    mpz_clear(power);
}

static NEVER_INLINE void format_with_gmp(sumac_number number, sumac_buffer *out)
{
    sumac_number_view view;
    mpz_srcptr coefficient = number_get_view(number, &view);
    size_t scale = number_get_scale(number);
    char *digits = buffer_reserve(out, mpz_sizeinbase(coefficient, 10) + scale + sizeof "-0.");
    mpz_get_str(digits, 10, coefficient);
    digits += *digits == '-';

    size_t count = strlen(digits);
    if (count <= scale) {
        memmove(digits + scale + 1 - count, digits, count);
        memset(digits, '0', scale + 1 - count);
        count = scale + 1;
    }
    if (scale) {
        char *point = digits + count++ - scale;
        memmove(point + 1, point, scale);
        *point = '.';
    }
    buffer_set_end(out, digits + count);
}

/* Formats a `magnitude` below 10^8 with a `scale` below 8, without branches or division instructions. */
static char *put_short_number(char *dest, uint32_t magnitude, unsigned scale)
{
    uint64_t digits = digits_from_integer(magnitude), text = digits | REPEAT_BYTE('0');
    unsigned leading_zeros = (unsigned)__builtin_ctzll(digits | UINT64_C(1) << (56 - 8 * scale)) / 8;
    store_u64(dest, text >> 8 * leading_zeros);
    dest += 8 - leading_zeros - scale;
    store_u64(dest, text >> (56 - 8 * scale) >> 8 << 8 | '.');
    return dest + scale + (scale != 0);
}

char *number_put(char *dest, sumac_number number)
{
    unsigned scale = number_get_tag(number);
    *dest = '-';
    dest += number < 0;
    uint64_t magnitude = abs_i64(number_get_coefficient(number));
    if (LIKELY(magnitude < 100000000 && scale < 8))
        return put_short_number(dest, (uint32_t)magnitude, scale);
    if (scale == 0)
        return digits_put(dest, magnitude, digits_count(magnitude));
    uint64_t divisor = (uint64_t)number_powers_of_ten[MIN(scale, 18)];
    uint64_t integer_part = magnitude / divisor, fraction = magnitude % divisor;
    dest = digits_put(dest, integer_part, digits_count(integer_part));
    *dest++ = '.';
    return digits_put(dest, fraction, scale);
}

void number_format(sumac_number number, sumac_buffer *out)
{
    if (LIKELY(number_get_tag(number) <= NUMBER_PUT_MAX_SCALE))
        buffer_set_end(out, number_put(buffer_reserve(out, NUMBER_PUT_BYTES), number));
    else
        format_with_gmp(number, out);
}

/* A wide number is packed as a word whose coefficient is its signed limb count, then its scale and limbs. */
void pack_number(sumac_buffer *out, sumac_number number)
{
    if (LIKELY(number_get_tag(number) != NUMBER_WIDE)) {
        pack_word(out, (uint64_t)number);
        return;
    }
    const sumac_bignum *wide = get_wide(number);
    pack_word(out, (uint64_t)number_make_narrow(wide->size, NUMBER_WIDE));
    pack_varint(out, wide->scale);
    buffer_append(out, wide->limbs, count_limb_bytes(wide->size));
}

static sumac_number unpack_wide_number(sumac_cursor *in, int64_t size, sumac_arena *arena)
{
    uint64_t scale = unpack_varint(in);
    if (scale > PACKED_MAX_SCALE || abs_i64(size) > PACKED_MAX_LIMBS)
        return WORD_NULL;
    sumac_text limbs = unpack_bytes(in, count_limb_bytes((int32_t)size));
    if (in->has_error || (size && load_u64(limbs.data + limbs.len - sizeof(mp_limb_t)) == 0))
        return WORD_NULL;
    return number_from_limbs(limbs.data, (int32_t)size, (uint32_t)scale, arena);
}

sumac_number unpack_number(sumac_cursor *in, sumac_arena *arena)
{
    sumac_number word = (sumac_number)unpack_word(in);
    if (LIKELY(number_is_narrow(word)) || word == WORD_NULL)
        return word;
    if (number_get_tag(word) == NUMBER_WIDE) {
        sumac_number number = unpack_wide_number(in, number_get_coefficient(word), arena);
        if (number_get_tag(number) == NUMBER_WIDE)
            return number;
    }
    cursor_set_error(in);
    return 0;
}
