#include "coordinator/sql/binder/time_range.h"

/* Returns true if only the paths of the inputs give the column `name`. */
static bool is_path_column(const sumac_planner_input *inputs, size_t input_count, sumac_text name)
{
    for (size_t i = 0; i < input_count; i++)
        if (input_schema_find_column(inputs[i].schema, name) != COLUMN_NONE)
            return false;
    return true;
}

/* A timestamp ranks above a date, and then a file's own column above a path column. Other types rank 0. */
static int rank_time_column(const sumac_relation_entry *entry, const sumac_planner_input *inputs,
                            size_t input_count)
{
    sumac_column_type type = entry->value->column->hints.type;
    if (entry->is_hidden || !column_type_is_time(type))
        return 0;
    return (type == COLUMN_TYPE_TIMESTAMP ? 3 : 1) + !is_path_column(inputs, input_count, entry->name);
}

/* Returns the name of the best time column, or the empty text. Sets `*rival` to another of the same rank, or
 * likewise. */
static sumac_text find_time_column(sumac_planner *planner, const sumac_planner_input *inputs,
                                   size_t input_count, sumac_text *rival)
{
    *rival = TEXT("");
    const sumac_relation *columns = &planner->schema.columns;
    if (relation_find_entry(columns, TEXT("time"), planner->arena))
        return TEXT("time");
    sumac_text best = TEXT("");
    for (int i = 0, best_rank = 0; i < (int)columns->count; i++) {
        int rank = rank_time_column(columns->entries[i], inputs, input_count);
        if (rank > best_rank) {
            best = columns->entries[i]->name;
            *rival = TEXT("");
            best_rank = rank;
        } else if (rank && rank == best_rank) {
            *rival = columns->entries[i]->name;
        }
    }
    return best;
}

static void check_time_column(sumac_planner *planner, sumac_text best, sumac_text rival)
{
    const char *hint = "Name the column in a condition instead: --where \"created >= '2026-03-01'\".";
    if (!best.len)
        report_usage_error(planner->err, (sumac_sql_location){}, hint,
                           "--since and --until need a column of times, but the input has none");
    else if (rival.len)
        report_usage_error(
            planner->err, (sumac_sql_location){}, hint,
            "--since and --until need one column of times, but the input has \"%.*s\" and \"%.*s\"",
            TEXT_ARG(best), TEXT_ARG(rival));
}

static sumac_ast_node *cast_to_timestamp(sumac_arena *arena, sumac_ast_kind kind, sumac_text text)
{
    sumac_ast_node *value = ast_node_new(arena, kind, (sumac_sql_location){}, arena_copy(arena, text));
    return ast_add_arg(
        arena, ast_wrap_node(arena, AST_CALL, TEXT("cast"), value),
        ast_node_new(arena, AST_STRING, value->location, arena_copy(arena, TEXT("timestamp"))));
}

static void add_bound(sumac_planner *planner, sumac_text column, sumac_text comparison, sumac_time bound)
{
    sumac_arena *arena = planner->arena;
    sumac_buffer text = {};
    time_format(bound, &(sumac_zone){}, &text);
    sumac_ast_node *condition =
        ast_wrap_node(arena, AST_CALL, comparison, cast_to_timestamp(arena, AST_NAME, column));
    ast_add_arg(arena, condition, cast_to_timestamp(arena, AST_STRING, buffer_get_text(&text)));
    buffer_free(&text);
    sumac_name_scope scope = {.source = &planner->schema.columns};
    ast_list_append(arena, &planner->conditions, resolve_row_expression(planner, &scope, condition, "WHERE"));
}

/* Leaves out a column whose use would add a note or an error to the query. */
static void bind_default_time(sumac_planner *planner, sumac_text name)
{
    const sumac_unified_column *column =
        relation_find_entry(&planner->schema.columns, name, planner->arena)->value->column;
    if (!column_type_is_time(column->hints.type) || type_hints_has_ambiguous_dates(&column->hints) ||
        column->delimited_file_count < planner->schema.delimited_file_count)
        return;
    sumac_name_scope scope = {.source = &planner->schema.columns};
    planner->default_time =
        resolve_row_expression(planner, &scope, cast_to_timestamp(planner->arena, AST_NAME, name), "WHERE");
}

void bind_time_range(sumac_planner *planner, const sumac_planner_input *inputs, size_t input_count)
{
    const sumac_input_options *options = &planner->plan->input;
    bool has_range = options->has_since || options->has_until;
    if ((!has_range && !options->is_cached) || planner->schema.all_inputs_empty)
        return;
    sumac_text rival, column = find_time_column(planner, inputs, input_count, &rival);
    if (has_range)
        check_time_column(planner, column, rival);
    if (options->is_cached && column.len && !rival.len && !is_path_column(inputs, input_count, column))
        bind_default_time(planner, column);
    if (options->has_since)
        add_bound(planner, column, TEXT(">="), options->since);
    if (options->has_until)
        add_bound(planner, column, TEXT("<"), options->until);
}
