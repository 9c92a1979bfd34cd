/*
 * A late field of an open-ended input is one that its sample lacks. A scan lists them in a pseudo-column,
 * whose cell is NULL in a record that has none.
 */
#pragma once

#include "common/plan/plan.h"

/* No UTF-8 key has these names. */
#define LATE_FIELDS_COLUMN TEXT("\377late fields")
/* Lists each field only in its first record of a slice. */
#define FIRST_LATE_FIELDS_COLUMN TEXT("\377first late fields")
/* Likewise, and the scan fails at a field that the plan does not expect. */
#define UNEXPECTED_FIELDS_COLUMN TEXT("\377unexpected fields")

static inline bool column_lists_first_late_fields(sumac_text name)
{
    return text_equal(name, FIRST_LATE_FIELDS_COLUMN) || text_equal(name, UNEXPECTED_FIELDS_COLUMN);
}

static inline bool column_lists_late_fields(sumac_text name)
{
    return text_equal(name, LATE_FIELDS_COLUMN) || column_lists_first_late_fields(name);
}

typedef struct {
    sumac_text name;
    sumac_text parsed_column; /* the column whose text holds the field, or empty */
    sumac_type_hints hints;   /* inferred from this one value */
} sumac_late_field;

/* Appends `field` to the cell in `out`. */
void pack_late_field(sumac_buffer *out, const sumac_late_field *field);
/* Reads the next field of a cell. Returns false at its end, or if it is malformed. */
[[nodiscard]] bool unpack_late_field(sumac_cursor *in, sumac_late_field *field);

/*
 * Returns the index of the first of `cells` that lists a field that `plan` neither declares nor has from a
 * schema, and sets `err`. Returns `count` if there is none.
 */
size_t find_unexpected_field(const sumac_plan *plan, const sumac_text *cells, size_t count, sumac_error *err);
