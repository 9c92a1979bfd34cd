#include "coordinator/sql/binder/path_schema.h"

#include "common/value/digits.h"
#include "common/value/order.h"

static sumac_column_type classify_value(sumac_text value, const sumac_input_options *options,
                                        sumac_arena *arena)
{
    if (text_is_null(value) || (cell_is_null_token(value) && !options->no_default_null_tokens))
        return COLUMN_TYPE_NONE;
    sumac_cell_kind kind = cell_classify(value, NUMBER_STYLE_POINT, &options->time_rules, arena).kind;
    if (kind == CELL_TIME)
        return memchr(value.data, ':', value.len) ? COLUMN_TYPE_TIMESTAMP : COLUMN_TYPE_DATE;
    return kind == CELL_NUMBER ? COLUMN_TYPE_NUMBER : COLUMN_TYPE_TEXT;
}

sumac_input_column path_column_infer_type(const sumac_path_column *column, const sumac_input_options *options,
                                          sumac_arena *arena)
{
    sumac_column_type type = classify_value(column->value, options, arena);
    /* As in a file, a number with a leading zero is written as a string. */
    bool is_code =
        type == COLUMN_TYPE_NUMBER && column->value.data[0] == '0' && is_digit(column->value.data[1]);
    return (sumac_input_column){.name = column->name,
                                .hints = {.type = is_code ? COLUMN_TYPE_TEXT : type,
                                          .style_mask = style_to_bit(NUMBER_STYLE_POINT),
                                          .has_text = type == COLUMN_TYPE_TEXT}};
}

static const sumac_input_schema *extend_schema(const sumac_input_schema *schema, sumac_text directory,
                                               const sumac_input_options *options, sumac_arena *arena)
{
    sumac_path_columns path_columns = path_columns_parse(directory, arena);
    if (!path_columns.count)
        return schema;
    sumac_input_schema *extended = ARENA_NEW(arena, sumac_input_schema);
    *extended = *schema;
    extended->columns = ARENA_ARRAY(arena, sumac_input_column, schema->column_count + path_columns.count);
    for (size_t i = 0; i < schema->column_count; i++)
        extended->columns[i] = schema->columns[i];
    for (size_t i = 0; i < path_columns.count; i++) {
        size_t index = input_schema_find_column(schema, path_columns.items[i].name);
        extended->columns[index == COLUMN_NONE ? extended->column_count++ : index] =
            path_column_infer_type(&path_columns.items[i], options, arena);
    }
    return extended;
}

const sumac_planner_input *inputs_add_path_columns(const sumac_planner_input *inputs, size_t count,
                                                   const sumac_input_options *options, sumac_arena *arena)
{
    sumac_planner_input *extended = ARENA_ARRAY(arena, sumac_planner_input, count);
    sumac_text previous_directory = {};
    for (size_t i = 0; i < count; i++) {
        const char *slash = strrchr(inputs[i].name, '/');
        sumac_text directory = text_from_range(inputs[i].name, slash ? slash + 1 : inputs[i].name);
        bool is_repeat =
            i && inputs[i].schema == inputs[i - 1].schema && text_equal(directory, previous_directory);
        extended[i] = inputs[i];
        extended[i].schema =
            is_repeat ? extended[i - 1].schema : extend_schema(inputs[i].schema, directory, options, arena);
        previous_directory = directory;
    }
    return extended;
}
