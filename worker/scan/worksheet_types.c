#include "worker/scan/worksheet_types.h"

/* Returns the type of the cells of `kinds`, which has no strings. An error value fits any type. */
static sumac_column_type get_declared_type(unsigned kinds)
{
    static const sumac_column_type types[XLSX_KIND_COUNT] = {[XLSX_NUMBER] = COLUMN_TYPE_NUMBER,
                                                             [XLSX_DATE] = COLUMN_TYPE_DATE,
                                                             [XLSX_TIMESTAMP] = COLUMN_TYPE_TIMESTAMP,
                                                             [XLSX_TIME] = COLUMN_TYPE_TIME_OF_DAY,
                                                             [XLSX_BOOLEAN] = COLUMN_TYPE_BOOLEAN};
    sumac_column_type type = COLUMN_TYPE_NONE;
    for (unsigned kind = 0; kind < XLSX_KIND_COUNT; kind++)
        type = kinds >> kind & 1 ? column_type_merge(type, types[kind]) : type;
    return type;
}

static void declare_type(unsigned kinds, sumac_type_hints *hints)
{
    if (kinds == 1U << XLSX_STRING) {
        /* As in JSON, a string is no number or boolean, but it may spell a time, an address or an amount. */
        bool is_bare_number = hints->type == COLUMN_TYPE_NUMBER && hints->unit == UNIT_NONE;
        if (is_bare_number || hints->type == COLUMN_TYPE_BOOLEAN)
            hints->type = COLUMN_TYPE_TEXT;
        return;
    }
    hints->style_mask = style_to_bit(NUMBER_STYLE_POINT);
    sumac_column_type type = get_declared_type(kinds);
    /* Among other values, a string may be a null token or the label of a footer, which inference handles. */
    if (kinds & 1U << XLSX_STRING || type == COLUMN_TYPE_NONE || type == COLUMN_TYPE_TIME_OF_DAY)
        return;
    hints->type = type;
    hints->has_text = type == COLUMN_TYPE_TEXT || type == COLUMN_TYPE_BOOLEAN;
}

void worksheet_declare_types(const sumac_xlsx_reader *worksheet, sumac_input_schema *schema)
{
    size_t column_count = schema->parsed_count ? schema->parsed[0].first_column : schema->column_count;
    for (size_t i = 0; i < column_count; i++)
        declare_type(xlsx_reader_get_kinds(worksheet, i, schema->data_line), &schema->columns[i].hints);
}
