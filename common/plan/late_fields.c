#include "common/plan/late_fields.h"

/* It starts and ends each field, so that --trim leaves the cell whole. */
constexpr uint64_t FIELD_DELIMITER = 1;

void pack_late_field(sumac_buffer *out, const sumac_late_field *field)
{
    pack_varint(out, FIELD_DELIMITER);
    pack_text(out, field->name);
    pack_text(out, field->parsed_column);
    pack_type_hints(out, &field->hints);
    pack_varint(out, FIELD_DELIMITER);
}

bool unpack_late_field(sumac_cursor *in, sumac_late_field *field)
{
    if (!cursor_get_remaining(in) || unpack_varint(in) != FIELD_DELIMITER)
        return false;
    field->name = unpack_text(in);
    field->parsed_column = unpack_text(in);
    field->hints = unpack_type_hints(in);
    return unpack_varint(in) == FIELD_DELIMITER && !in->has_error && !text_is_null(field->name);
}

static bool is_expected_name(const sumac_plan *plan, sumac_text name)
{
    for (size_t i = 0; i < plan->column_count; i++)
        if (!plan->columns[i].is_unconfirmed && text_equal(plan->columns[i].name, name))
            return true;
    return input_options_find_declared_type(&plan->input, name) != nullptr;
}

size_t find_unexpected_field(const sumac_plan *plan, const sumac_text *cells, size_t count, sumac_error *err)
{
    for (size_t row = 0; row < count; row++) {
        sumac_cursor in = cursor_from_text(cells[row]);
        for (sumac_late_field field; cells[row].len && unpack_late_field(&in, &field);) {
            if (is_expected_name(plan, field.name))
                continue;
            sumac_fail(err, SUMAC_EDATA, nullptr,
                       "field \"%.*s\" first appears after the pipe's sample, which set the result's columns",
                       TEXT_ARG(field.name));
            sumac_set_hint(err, "Read the input from a file, name the columns, or add --type '%.*s=%s'.",
                           TEXT_ARG(field.name), field.hints.type == COLUMN_TYPE_NUMBER ? "number" : "text");
            return row;
        }
    }
    return count;
}
