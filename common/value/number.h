/*
 * Exact decimals. A number is one 64-bit word, so a column of numbers is an array of integers:
 *
 *     bits 63..6            bits 5..0
 *     signed coefficient    scale, 0 to 61     narrow: the value is coefficient / 10^scale
 *     address of its limbs  62                 wide: any other number; the limbs are in an arena
 *     (WORD_NULL)           63                 NULL
 *
 * Every 17-digit decimal is narrow, and a number that fits the narrow form is never wide. Narrow numbers of
 * equal scale compare and add as integers. The scale is the number of decimal digits as written, so 1.50 and
 * 1.5 have different representations.
 */
#pragma once

#include "common/base/arena.h"
#include "common/base/packing.h"

#include <gmp.h>

typedef int64_t sumac_number;

/* The NULL value of every type that is stored in a word. */
constexpr int64_t WORD_NULL = INT64_MIN + 63;

constexpr int NUMBER_TAG_BITS = 6;
constexpr int NUMBER_TAG_MASK = 63;
constexpr int NUMBER_MAX_SCALE = 61;
constexpr int NUMBER_WIDE = 62;

/*
 * The digit limit of a product. It far exceeds any cell, and keeps repeated squaring from exhausting memory.
 */
constexpr int NUMBER_MAX_PRODUCT_DIGITS = 20000;

/* The decimal and thousands separators of a column's numbers. */
typedef enum : uint8_t {
    NUMBER_STYLE_UNKNOWN, /* no evidence: accepts 1.5 and 1,234.5; rejects 1,234 and 12,5 */
    NUMBER_STYLE_POINT,   /* 1,234.5 */
    NUMBER_STYLE_COMMA,   /* 1.234,5 */
    /* as UNKNOWN, but also rejects 1.234, because the input has decimal commas elsewhere */
    NUMBER_STYLE_STRICT,
} sumac_number_style;

typedef enum : uint8_t {
    NUMBER_OK,
    NUMBER_INVALID,
    NUMBER_AMBIGUOUS, /* has two interpretations, or contradicts the style; --decimal resolves it */
} sumac_number_status;

extern const int64_t number_powers_of_ten[19];

static inline unsigned number_get_tag(sumac_number number)
{
    return (unsigned)(number & NUMBER_TAG_MASK);
}

static inline bool number_is_narrow(sumac_number number)
{
    return number_get_tag(number) <= NUMBER_MAX_SCALE;
}

static inline int64_t number_get_coefficient(sumac_number narrow)
{
    return narrow >> NUMBER_TAG_BITS;
}

/* `coefficient` must fit in 58 bits. */
static inline sumac_number number_make_narrow(int64_t coefficient, unsigned scale)
{
    return (sumac_number)((uint64_t)coefficient << NUMBER_TAG_BITS | scale);
}

/* In the functions below, no number may be NULL unless stated, and wide results are allocated in `arena`. */

sumac_number number_from_i128(sumac_i128 coefficient, uint32_t scale, sumac_arena *arena);
sumac_number number_from_mpz(mpz_srcptr coefficient, uint32_t scale, sumac_arena *arena);
/* Returns the shortest decimal that round-trips to `value`, or NULL for an infinity or NaN. */
sumac_number number_from_double(double value, sumac_arena *arena);
void numbers_from_doubles(const double *values, size_t count, sumac_number *numbers, sumac_arena *arena);
/* Returns the shortest decimal of the double nearest to the exact quotient, or NULL if `divisor` is zero. */
sumac_number number_from_ratio(mpz_srcptr dividend, mpz_srcptr divisor, sumac_arena *arena);
/*
 * Like number_from_ratio, but returns the square root of the quotient's magnitude, with the quotient's sign.
 */
sumac_number number_from_sqrt_ratio(mpz_srcptr dividend, mpz_srcptr divisor, sumac_arena *arena);
/* `number` may be NULL. */
sumac_number number_copy(sumac_number number, sumac_arena *arena);

uint32_t number_get_scale(sumac_number number);
/* Returns false if the coefficient does not fit in 128 bits. */
bool number_to_i128(sumac_number number, sumac_i128 *coefficient);
void number_to_mpz(sumac_number number, mpz_ptr coefficient);
/* Returns the double nearest to `number`. */
double number_to_double(sumac_number number);
/* Returns false unless `number` is an integer that fits in 64 bits. */
bool number_to_int64(sumac_number number, int64_t *integer);

/* Multiplies `integer` by 10^exponent in place. */
void integer_multiply_pow10(mpz_ptr integer, uint32_t exponent);

/* Both return -1, 0 or 1, by numeric value. */
int number_get_sign(sumac_number number);
int number_compare(sumac_number a, sumac_number b);
sumac_number number_add(sumac_number a, sumac_number b, sumac_arena *arena);
sumac_number number_subtract(sumac_number a, sumac_number b, sumac_arena *arena);
/* Returns NULL if the product would exceed NUMBER_MAX_PRODUCT_DIGITS. */
sumac_number number_multiply(sumac_number a, sumac_number b, sumac_arena *arena);
/* Rounds as number_from_ratio does. All division functions return NULL for a zero divisor. */
sumac_number number_divide(sumac_number a, sumac_number b, sumac_arena *arena);
/* Divides `count` pairs of numbers, which may be NULL. `results` may alias `dividends`. */
void numbers_divide(const sumac_number *dividends, const sumac_number *divisors, size_t count,
                    sumac_number *results, sumac_arena *arena);
/* Both truncate towards zero. */
sumac_number number_divide_integer(sumac_number a, sumac_number b, sumac_arena *arena);
sumac_number number_compute_remainder(sumac_number a, sumac_number b, sumac_arena *arena);

typedef enum : uint8_t { ROUND_HALF_AWAY, ROUND_FLOOR, ROUND_CEILING, ROUND_TRUNCATE } sumac_rounding_mode;
/* Rounds `number` to at most `decimals` decimal digits. `decimals` may be negative. */
sumac_number number_round(sumac_number number, int32_t decimals, sumac_rounding_mode mode,
                          sumac_arena *arena);
/* Removes trailing zeros after the decimal point, so that equal values have the same representation. */
sumac_number number_normalize(sumac_number number, sumac_arena *arena);

/* `text` needs no padding. */
sumac_number_status number_parse(sumac_text text, sumac_number_style style, sumac_number *number,
                                 sumac_arena *arena);
/*
 * Parses `count` cells into `numbers`, storing NULL for an invalid cell. Returns the number of non-NULL cells
 * that failed to parse. This is the hot path.
 */
size_t number_parse_cells(const sumac_text *cells, size_t count, sumac_number_style style,
                          sumac_number *numbers, sumac_arena *arena);
/* Returns the only style in which `text` is valid (12,5 or 1,234.5 or 0.25), else NUMBER_STYLE_UNKNOWN. */
sumac_number_style number_detect_style(sumac_text text);

/* Appends `number` in fixed-point notation, with as many decimal digits as its scale. */
void number_format(sumac_number number, sumac_buffer *out);

constexpr int NUMBER_PUT_MAX_SCALE = 24;
constexpr size_t NUMBER_PUT_BYTES = 40;
/*
 * Formats a narrow `number` of scale at most NUMBER_PUT_MAX_SCALE into the NUMBER_PUT_BYTES bytes at `dest`.
 * Returns the end of the text.
 */
char *number_put(char *dest, sumac_number number);

/* Both support NULL. A narrow number is packed as its word. */
void pack_number(sumac_buffer *out, sumac_number number);
sumac_number unpack_number(sumac_cursor *in, sumac_arena *arena);
