#include "common/plan/input.h"

#define FORMAT_NAME_ENTRY(constant, name, reader) [constant] = (name),

const char *input_format_get_name(sumac_format format)
{
    static const char *const names[FORMAT_COUNT] = {[FORMAT_DETECT] = "auto",
                                                    INPUT_FORMATS(FORMAT_NAME_ENTRY)};
    return names[format];
}

bool is_loose_name_match(sumac_text a, sumac_text b)
{
    return text_equal_nocase(text_trim(a), text_trim(b));
}

size_t input_schema_find_column(const sumac_input_schema *schema, sumac_text name)
{
    for (size_t i = 0; i < schema->column_count; i++)
        if (text_equal(schema->columns[i].name, name))
            return i;
    for (size_t i = 0; i < schema->column_count; i++)
        if (is_loose_name_match(schema->columns[i].name, name))
            return i;
    return COLUMN_NONE;
}

size_t input_schema_find_next_column(const sumac_input_schema *schema, sumac_text name, size_t *next_index)
{
    bool is_next = *next_index < schema->column_count && text_equal(schema->columns[*next_index].name, name);
    size_t column_index = is_next ? *next_index : input_schema_find_column(schema, name);
    if (column_index != COLUMN_NONE)
        *next_index = column_index + 1;
    return column_index;
}

const sumac_type_hints *input_options_find_declared_type(const sumac_input_options *options, sumac_text name)
{
    const sumac_type_hints *loose_match = nullptr;
    for (size_t i = options->declared_type_count; i-- > 0;) {
        const sumac_declared_type *declared = &options->declared_types[i];
        if (text_equal(declared->name, name))
            return &declared->hints;
        if (!loose_match && is_loose_name_match(declared->name, name))
            loose_match = &declared->hints;
    }
    return loose_match;
}

bool input_options_names_column(const sumac_input_options *options, sumac_text name)
{
    for (const char *dot = name.data; dot; dot = memchr(name.data, '.', name.len)) {
        text_advance(&name, (size_t)(dot - name.data) + (name.len && *dot == '.'));
        for (size_t i = 0; i < options->query_name_count; i++)
            if (is_loose_name_match(options->query_names[i], name))
                return true;
    }
    return false;
}
