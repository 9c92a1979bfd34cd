/*
 * The type of a column, and how its cells are parsed. Hints are inferred from the samples of the inputs, or
 * declared. They propagate with the cells into group keys, picks and subquery results, so the cells are
 * parsed the same way everywhere.
 */
#pragma once

#include "common/value/number.h"
#include "common/value/time.h"

typedef enum : uint8_t {
    COLUMN_TYPE_NONE, /* no value was seen */
    COLUMN_TYPE_TEXT,
    COLUMN_TYPE_NUMBER,
    COLUMN_TYPE_DATE,
    COLUMN_TYPE_TIMESTAMP,
    COLUMN_TYPE_TIME_OF_DAY,
    COLUMN_TYPE_IP,
    COLUMN_TYPE_BOOLEAN,
    COLUMN_TYPE_JSON,
} sumac_column_type;

/* Each currency is a unit, numbered from UNIT_FIRST_CURRENCY. See quantity.h. */
typedef enum : uint8_t { UNIT_NONE, UNIT_PERCENT, UNIT_DURATION, UNIT_SIZE, UNIT_FIRST_CURRENCY } sumac_unit;

constexpr size_t DATE_FORMAT_CAPACITY = 53;

/* A zeroed value carries no information. */
typedef struct {
    sumac_column_type type;
    uint8_t style_mask; /* has bit `1 << style` set for the number style of each input */
    sumac_unit unit;
    bool is_unit_settled;  /* `unit` was declared, or is that of a nonzero number */
    bool is_unit_optional; /* a number with no unit is valid too */
    uint8_t date_evidence; /* sumac_date_evidence bits */
    /* Some cell is text, so null tokens are text too. False for a text column of codes such as 007. */
    bool has_text;
    bool has_row_hints;  /* the value column of an unpivot: each cell is parsed by its own column's hints */
    bool is_inexact;     /* the numbers were rounded to doubles, so the views may round them further */
    bool is_additive;    /* a sum or a count: the values of disjoint groups add up to their union's */
    uint8_t float_bytes; /* 4 or 8 if the numbers are the shortest decimals of stored floats; else 0 */
    bool is_declared;    /* by --type */
    bool is_interval;    /* the texts are formatted intervals */
    /* --date-format does not apply: the texts are from another table, or were computed from typed values. */
    bool ignores_date_format;
    char date_format[DATE_FORMAT_CAPACITY]; /* a strptime pattern, or empty */
} sumac_type_hints;

static inline bool column_type_is_time(sumac_column_type type)
{
    return type == COLUMN_TYPE_DATE || type == COLUMN_TYPE_TIMESTAMP;
}

/* Returns the name that --explain shows. */
const char *column_type_get_name(sumac_column_type type);
/* Returns the type of a column that has values of both types. */
sumac_column_type column_type_merge(sumac_column_type a, sumac_column_type b);

/* Returns true if some dates need an order of day and month that the column does not settle. */
static inline bool type_hints_has_ambiguous_dates(const sumac_type_hints *hints)
{
    uint8_t orders = hints->date_evidence & DATES_BOTH_ORDERS;
    return orders == DATES_BOTH_ORDERS || (orders == 0 && (hints->date_evidence & DATES_AMBIGUOUS));
}

static inline uint8_t style_to_bit(sumac_number_style style)
{
    return (uint8_t)(1U << style);
}

/* Returns the hints of a column that has the cells of `a`, then those of `b`. */
sumac_type_hints type_hints_merge(sumac_type_hints a, sumac_type_hints b);
/*
 * Returns the column's number style. If the inputs disagree, returns a style that rejects the texts that they
 * would parse differently.
 */
sumac_number_style type_hints_get_style(sumac_type_hints hints);

/*
 * Parses the TYPE of --type COLUMN=TYPE: text, number, duration, size, ip, time or time:FORMAT. Fails with
 * SUMAC_EUSAGE.
 */
[[nodiscard]] bool type_hints_parse_declaration(const char *name, sumac_type_hints *declared,
                                                sumac_error *err);
/* Returns `inferred` with the type in `declared`, and with whatever that type leaves to inference. */
sumac_type_hints type_hints_apply_declaration(sumac_type_hints inferred, const sumac_type_hints *declared);

void pack_type_hints(sumac_buffer *out, const sumac_type_hints *hints);
sumac_type_hints unpack_type_hints(sumac_cursor *in);
