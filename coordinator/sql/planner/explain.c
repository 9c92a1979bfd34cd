/* Formats the steps of a plan for --explain. */
#include "common/batch/escape.h"
#include "common/value/quantity.h"
#include "coordinator/sql/binder/join_graph.h"
#include "coordinator/sql/planner/planner.h"

#include <inttypes.h>

constexpr size_t MAX_ITEMS_PER_LINE = 20;

/* One output line: a step's label and a list of items. A line without items is omitted. */
typedef struct {
    sumac_buffer *out;
    const char *label, *separator;
    size_t count;
} explain_line;

static void append_item(explain_line *line, sumac_text text)
{
    if (line->count == 0)
        buffer_printf(line->out, "  %-10s ", line->label);
    if (line->count > 0 && line->count < MAX_ITEMS_PER_LINE)
        buffer_printf(line->out, "%s", line->separator ? line->separator : ", ");
    if (line->count++ < MAX_ITEMS_PER_LINE)
        escape_controls(line->out, text);
}

static void finish_line(const explain_line *line)
{
    if (line->count > MAX_ITEMS_PER_LINE)
        buffer_printf(line->out, " and %zu more", line->count - MAX_ITEMS_PER_LINE);
    if (line->count)
        buffer_append_byte(line->out, '\n');
}

static void append_strings(explain_line *line, sumac_string_list strings)
{
    for (size_t i = 0; i < strings.count; i++)
        append_item(line, text_from_string(strings.items[i]));
}

static void explain_types(const sumac_plan *plan, sumac_buffer *out)
{
    explain_line line = {.out = out, .label = "types"};
    for (size_t i = 0; i < plan->column_count; i++) {
        const sumac_type_hints *hints = &plan->columns[i].hints;
        if (plan->columns[i].kind != COLUMN_FIELD)
            continue;
        sumac_buffer item = {};
        buffer_printf(&item, "%.*s: %s", TEXT_ARG(plan->columns[i].name), column_type_get_name(hints->type));
        uint8_t order = hints->date_evidence & DATES_BOTH_ORDERS;
        const char *detail = hints->unit != UNIT_NONE                ? unit_get_name(hints->unit).data
                             : hints->date_format[0]                 ? hints->date_format
                             : type_hints_has_ambiguous_dates(hints) ? "ambiguous"
                             : order ? (order == DATES_DAY_FIRST ? "day first" : "month first")
                                     : nullptr;
        if (detail)
            buffer_printf(&item, " (%s)", detail);
        append_item(&line, buffer_get_text(&item));
        buffer_free(&item);
    }
    finish_line(&line);
}

static void explain_columns(const sumac_plan *plan, sumac_buffer *out)
{
    explain_line read_line = {.out = out, .label = "read"};
    for (size_t i = 0; i < plan->column_count; i++)
        if (plan->columns[i].kind <= COLUMN_HOST)
            append_item(&read_line, plan->columns[i].name);
    if (!read_line.count)
        append_item(&read_line, TEXT("no column"));
    finish_line(&read_line);
    explain_types(plan, out);
    explain_line unpivot = {.out = out, .label = "unpivot"};
    const sumac_operator_plan *spec = plan_find_operator(plan, OPERATOR_UNPIVOT);
    for (size_t i = 0; spec && i < spec->input_count; i++)
        append_item(&unpivot, plan->columns[spec->input_columns[i]].name);
    finish_line(&unpivot);
}

/* Appends the source text of `condition`, or of its operands if the planner generated it. */
static void append_condition(explain_line *line, const sumac_ast_node *condition)
{
    if (condition->location.source)
        append_item(line, condition->location.text);
    for (size_t i = 0;
         !condition->location.source && ast_is_call(condition, "and") && i < condition->args.count; i++)
        append_condition(line, condition->args.items[i]);
}

static void explain_condition_list(const char *label, sumac_ast_list conditions, sumac_buffer *out)
{
    explain_line line = {.out = out, .label = label, .separator = "; "};
    for (size_t i = 0; i < conditions.count; i++)
        append_condition(&line, conditions.items[i]);
    finish_line(&line);
}

static void explain_joins(const sumac_join_stage *joins, sumac_buffer *out)
{
    static const char *const kind_names[] = {
        [JOIN_INNER] = "inner",   [JOIN_LEFT] = "left", [JOIN_RIGHT] = "right", [JOIN_FULL] = "full",
        [JOIN_LOOKUP] = "lookup", [JOIN_SEMI] = "semi", [JOIN_ANTI] = "anti"};
    for (size_t i = 0; joins && i < joins->step_count; i++) {
        const sumac_join_step *step = &joins->steps[i];
        const sumac_join_graph_table *table = &joins->graph->tables[step->table_index];
        explain_condition_list("where", step->filters, out);
        explain_line line = {.out = out, .label = "join", .separator = ", build side "};
        append_item(&line, text_from_string(kind_names[table->kind]));
        append_item(&line, table->name);
        finish_line(&line);
        explain_condition_list("on", step->key_conditions, out);
        explain_condition_list("and", step->conditions, out);
    }
}

static void append_conditions(explain_line *line, const sumac_query *query)
{
    const sumac_query *source = query_get_inlined_source(query);
    if (source)
        append_conditions(line, source);
    if (query->subcommand && query->where && !query->join_stage)
        append_strings(line, query->subcommand->where);
    else if (query->where)
        append_condition(line, query->where);
}

static void explain_keys(const sumac_query *query, const sumac_plan *plan, sumac_buffer *out)
{
    explain_line keys = {.out = out, .label = "group by"};
    if (query->group_by)
        append_item(&keys, query->group_by->location.text);
    for (size_t i = 0; !query->group_by && i < plan->output_count && keys.count < plan->key_count; i++)
        if (plan->outputs[i].field.role == ROLE_KEY)
            append_item(&keys, plan->outputs[i].field.name);
    finish_line(&keys);
    if (plan->set_count > 1)
        buffer_printf(out, "  %-10s %zu\n", "sets", plan->set_count);
}

static void explain_aggregates(const sumac_plan *plan, sumac_buffer *out)
{
    explain_line aggregates = {.out = out, .label = "aggregate"};
    for (size_t i = 0; i < plan->aggregate_count; i++)
        append_item(&aggregates, text_from_string(plan->aggregates[i].function->name));
    finish_line(&aggregates);
}

static void explain_finalization(const sumac_query *query, const sumac_plan *plan, sumac_buffer *out)
{
    if (plan->finalize.gaps.is_enabled)
        buffer_printf(out, "  %-10s of key %zu\n", "fill gaps", plan->finalize.gaps.time_key + 1);
    explain_line having = {.out = out, .label = "having", .separator = "; "};
    if (query->subcommand)
        append_strings(&having, query->subcommand->having);
    else if (query->having)
        append_item(&having, query->having->location.text);
    finish_line(&having);

    for (size_t i = plan->finalize.gaps.is_enabled; i < plan->finalize.pass_count; i++) {
        const sumac_window_pass *pass = &plan->finalize.passes[i];
        buffer_printf(out, "  %-10s calls: %zu, partition keys: %zu, order terms: %zu", "window",
                      pass->call_count, pass->partition.count, pass->order.count);
        if (pass->rank_limit)
            buffer_printf(out, ", top %zu of each partition", pass->rank_limit);
        buffer_append_byte(out, '\n');
    }
    explain_line qualify = {.out = out, .label = "qualify", .separator = "; "};
    if (query->subcommand)
        append_strings(&qualify, query->subcommand->qualify);
    else if (query->qualify)
        append_item(&qualify, query->qualify->location.text);
    finish_line(&qualify);

    explain_line pivot = {.out = out, .label = "pivot"};
    if (query->subcommand)
        append_strings(&pivot, query->subcommand->on);
    for (size_t i = 0; i < query->pivot.on.count; i++)
        append_item(&pivot, query->pivot.on.items[i].source_text);
    finish_line(&pivot);

    explain_line order = {.out = out, .label = "order"};
    if (query->subcommand)
        append_strings(&order, query->subcommand->order_by);
    for (size_t i = 0; i < query->order_by.count; i++)
        append_item(&order, query->order_by.items[i]->location.text);
    if (!plan->finalize.order_count && plan->key_count)
        append_item(&order, plan->finalize.is_unsorted ? TEXT("none")
                            : plan->has_row_windows    ? TEXT("the input's")
                                                       : TEXT("the keys"));
    finish_line(&order);
}

void planner_explain_plan(const sumac_query *query, const sumac_plan *plan, sumac_buffer *out)
{
    explain_columns(plan, out);
    explain_joins(query_get_innermost_block(query)->join_stage, out);
    explain_line where = {.out = out, .label = "where", .separator = "; "};
    append_conditions(&where, query);
    finish_line(&where);
    if (plan_has_groups(plan)) {
        explain_keys(query, plan, out);
        explain_aggregates(plan, out);
    }
    if (!plan_is_streaming(plan))
        explain_finalization(query, plan, out);
    if (query->subcommand && query->subcommand->per.count) {
        explain_line per = {.out = out, .label = "per"};
        buffer_printf(out, "  %-10s %" PRIu64 "\n", "limit", query->subcommand->limit);
        append_strings(&per, query->subcommand->per);
        finish_line(&per);
    }
    if (plan->offset)
        buffer_printf(out, "  %-10s %" PRIu64 "\n", "offset", plan->offset);
    if (plan->limit != LIMIT_NONE)
        buffer_printf(out, "  %-10s %" PRIu64 "%s\n", "limit", plan->limit,
                      plan->finalize.orders_siblings ? " among siblings" : "");
    explain_line write_line = {.out = out, .label = "write"};
    for (size_t i = 0; i < plan->output_count; i++)
        append_item(&write_line, plan->outputs[i].field.name);
    finish_line(&write_line);
}
