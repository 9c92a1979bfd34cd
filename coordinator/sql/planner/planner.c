#include "coordinator/sql/planner/planner.h"
#include "common/exec/operator.h"
#include "common/value/quantity.h"
#include "coordinator/output/report.h"
#include "coordinator/sql/parser/subcommand.h"
#include "coordinator/sql/planner/nested.h"
#include "coordinator/sql/planner/planning.h"

#include <stdio.h>

static void plan_outer_block(sumac_planner *planner, const sumac_query *query)
{
    sumac_name_scope scope = plan_source(planner, query);
    sumac_query block = *query;
    subcommand_parse_lists(&block, scope.source, planner->arena, planner->err);
    if (has_sql_error(planner->err))
        return;
    if (block.kind == QUERY_PIVOT)
        plan_pivot(planner, &block, &scope);
    else if (block.kind == QUERY_PROFILE)
        plan_profile(planner, &block, &scope);
    else
        plan_select(planner, &block, &scope);
}

/*
 * Builds plan->where. The WHERE conditions precede a pivot's --in filter, whose key must be evaluated only on
 * rows that satisfy them.
 */
static void plan_conditions(sumac_planner *planner)
{
    sumac_expr conjunction = EXPR_NONE;
    for (size_t i = 0; i < planner->conditions.count; i++)
        conjunction = lower_conjunction(planner, conjunction,
                                        lower_row_expr(planner, planner->conditions.items[i], USE_CONDITION));
    planner->plan->where = lower_conjunction(planner, conjunction, planner->plan->where);
}

/* Returns true if the default order of the result, which no query relies on, sorts dates as text. */
static bool has_ambiguous_date_sort(const sumac_plan *plan, bool is_stage)
{
    const sumac_finalize_plan *finalize = &plan->finalize;
    bool sorts_rows = !finalize->order_count && !finalize->is_unsorted && !is_stage;
    bool sorts_columns = !plan->pivot.in_column_count && plan->pivot.first_position == EXPR_NONE;
    bool is_ambiguous = false;
    for (size_t i = 0; i < plan->key_count; i++)
        is_ambiguous |= type_hints_has_ambiguous_dates(&finalize->hints[i]) &&
                        (i < plan->key_count - plan->pivot.on_key_count ? sorts_rows : sorts_columns);
    return is_ambiguous;
}

static void print_unit_notes(const sumac_plan *plan, sumac_arena *arena)
{
    constexpr size_t MAX_UNIT_NOTES = 5;
    static const char *const descriptions[] = {[UNIT_PERCENT] = "percentages as fractions (12% is 0.12)",
                                               [UNIT_DURATION] = "durations in seconds",
                                               [UNIT_SIZE] = "sizes in bytes",
                                               [UNIT_FIRST_CURRENCY] = "amounts in "};
    uint8_t *uses = ARENA_ARRAY(arena, uint8_t, plan->column_count);
    operators_collect_uses(plan, 0, uses);
    for (size_t i = 0, note_count = 0; i < plan->column_count && note_count < MAX_UNIT_NOTES; i++) {
        const sumac_plan_column *column = &plan->columns[i];
        sumac_unit unit = column->hints.unit;
        if (unit == UNIT_NONE || column->kind != COLUMN_FIELD ||
            !(uses[i] & (1 << USE_NUMBER | 1 << USE_ORDERING)))
            continue;
        report_note("column \"%.*s\": reading %s%s", TEXT_ARG(column->name),
                    descriptions[MIN(unit, UNIT_FIRST_CURRENCY)],
                    unit_is_money(unit) ? unit_get_name(unit).data : "");
        note_count++;
    }
}

static void print_notes(const sumac_planner *planner, const sumac_query *query)
{
    unified_schema_print_notes(planner);
    print_unit_notes(planner->plan, planner->arena);
    if (has_ambiguous_date_sort(planner->plan, query->is_stage))
        report_note("dates with an ambiguous day and month order are sorted as text; set --date-format to "
                    "parse them");
}

[[nodiscard]] static sumac_plan *build_plan(const sumac_query *query, const sumac_input_options *options,
                                            const sumac_planner_input *inputs, size_t input_count,
                                            sumac_text missing_column,
                                            const sumac_number_range *histogram_ranges, sumac_error *err)
{
    err->code = SUMAC_OK;
    sumac_arena arena = {};
    sumac_plan *plan = plan_new();
    plan->input = *options;
    plan->limit = query->limit;
    plan->offset = query->offset;
    sumac_planner planner = {.arena = &arena,
                             .err = err,
                             .plan = plan,
                             .schema.missing_column = missing_column,
                             .histogram_ranges = histogram_ranges,
                             .aggregate_filter = EXPR_NONE};
    unified_schema_build(&planner, inputs, input_count);
    /* It is projected first, so the columns are the same whether or not the query bounds it. */
    if (planner.default_time)
        plan->default_time = lower_row_expr(&planner, planner.default_time, USE_TIME);
    mark_parsed_columns(&planner.schema.columns, inputs, input_count);
    planner.schema.all_inputs_empty &= !query->has_no_from;
    planner.is_in_expression = query->is_in_expression;
    plan_outer_block(&planner, query);
    bool is_analysis = planner.join && planner.join->is_analysis;
    if (is_analysis)
        analyze_joins(&planner, query);
    else
        finish_histogram_keys(&planner);
    plan_conditions(&planner);
    if (plan->output_count > INPUT_MAX_COLUMNS)
        report_limit_error(err, query->location, "the result is over the limit of 65,536 columns");
    /* Groups are still sorted if the order affects the rows that a limit selects. */
    bool may_skip_sort = query->is_stage
                             ? query->is_order_unused
                             : query->settings->is_unsorted && plan->finalize.layout == LAYOUT_FLAT;
    plan->finalize.is_unsorted =
        may_skip_sort && !plan->finalize.order_count && plan->limit == LIMIT_NONE && !plan->offset;
    if (has_sql_error(err))
        plan_destroy(&plan);
    else if (text_is_null(missing_column) && !is_analysis && !histogram_ranges)
        print_notes(&planner, query);
    arena_free(&arena);
    return plan;
}

sumac_plan *planner_build_plan(const sumac_query *query, const sumac_input_options *options,
                               const sumac_planner_input *inputs, size_t input_count, sumac_error *err)
{
    return build_plan(query, options, inputs, input_count, TEXT_NULL, nullptr, err);
}

sumac_plan *planner_build_histogram_plan(const sumac_query *query, const sumac_input_options *options,
                                         const sumac_planner_input *inputs, size_t input_count,
                                         const sumac_number_range *ranges, sumac_error *err)
{
    return build_plan(query, options, inputs, input_count, TEXT_NULL, ranges, err);
}

/* Replans with `column` marked as missing, which produces the same error as any other unknown column. */
bool planner_fail_missing_column(const sumac_query *query, sumac_text column,
                                 const sumac_planner_input *inputs, size_t input_count, sumac_error *err)
{
    sumac_plan *plan = build_plan(query, &(sumac_input_options){}, inputs, input_count, column, nullptr, err);
    plan_destroy(&plan);
    report_usage_error(err, (sumac_sql_location){}, nullptr, "there is no column \"%.*s\"", TEXT_ARG(column));
    size_t hint_len = strlen(err->hint);
    snprintf(err->hint + hint_len, sizeof err->hint - hint_len,
             "%sIf it may be absent, declare it: --type '%.*s=text'.", hint_len ? " " : "", TEXT_ARG(column));
    return false;
}
