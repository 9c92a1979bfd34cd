/* Plans --fill-gaps: a pass that finds each group's neighbours in time, and an expression that lists the
 * buckets. */
#include "coordinator/sql/parser/lexer.h"
#include "coordinator/sql/planner/planning.h"

/* Returns the index of the time among the arguments of `node`, or SIZE_MAX unless `node` rounds a time. */
static size_t find_time_argument(const sumac_ast_node *node)
{
    sumac_token name = {TOKEN_WORD, node->text};
    if (node->kind != AST_CALL)
        return SIZE_MAX;
    if (token_is_one_of(name, "time_bucket date_trunc datetrunc"))
        return 1;
    bool is_date_cast =
        token_is_one_of(name, "cast try_cast") && text_equal(node->args.items[1]->text, TEXT("date"));
    return is_date_cast || token_is_one_of(name, "date last_day") ? 0 : SIZE_MAX;
}

/* Returns the width of the buckets of `key` as a resolved interval. */
static sumac_ast_node *find_bucket_width(sumac_planner *planner, const sumac_ast_node *key)
{
    while (find_time_argument(key) == 0)
        key = key->args.items[0];
    sumac_text literal = TEXT("1 day");
    if (find_time_argument(key) == 1) {
        sumac_ast_node *width = key->args.items[0];
        if (width->kind != AST_STRING)
            return width;
        literal = ast_is_call(key, "time_bucket") ? width->text
                                                  : arena_printf(planner->arena, "1 %s", width->text.data);
    }
    return assign_expr_id(planner, ast_node_new(planner->arena, AST_INTERVAL, key->location, literal));
}

/* Lowers `key` with `time` in place of the time that it rounds. */
static sumac_expr lower_bucket_of(sumac_planner *planner, const sumac_ast_node *key, sumac_expr time)
{
    size_t time_index = find_time_argument(key);
    if (time_index == SIZE_MAX)
        return time;
    sumac_expr *args = ARENA_ARRAY(planner->arena, sumac_expr, key->args.count);
    for (size_t i = 0; i < key->args.count; i++)
        args[i] = i == time_index ? lower_bucket_of(planner, key->args.items[i], time)
                                  : lower_group_expr(planner, key->args.items[i], USE_RAW);
    return lower_call(planner, planner->plan->finalize.exprs, key->location, key->text.data, args,
                      key->args.count);
}

void convert_date_keys(sumac_planner *planner, sumac_relation *outputs, size_t key_count)
{
    const sumac_expr_pool *exprs = planner->plan->exprs;
    for (size_t i = 0; i < key_count; i++)
        if (find_time_argument(outputs->entries[i]->value) != SIZE_MAX)
            return;
    for (size_t i = 0; i < key_count; i++) {
        sumac_ast_node **key = &outputs->entries[i]->value;
        if ((*key)->kind != AST_COLUMN)
            continue;
        sumac_expr column = lower_row_expr(planner, *key, USE_RAW);
        if (expr_pool_get_type(exprs, column) == TYPE_DATE ||
            expr_pool_get_hints(exprs, column).type == COLUMN_TYPE_DATE)
            *key = assign_expr_id(planner, ast_wrap_node(planner->arena, AST_CALL, TEXT("date"), *key));
    }
}

static size_t find_time_key(sumac_planner *planner)
{
    size_t key_index = 0, count = 0;
    for (size_t i = 0; i < planner->keys.count; i++) {
        if (find_time_argument(planner->keys.items[i]) != SIZE_MAX) {
            key_index = i;
            count++;
        }
    }
    if (count != 1)
        report_usage_error(
            planner->err, (sumac_sql_location){},
            "A time key is time_bucket('5m', t), date_trunc('month', t), date(t) or a column of dates.",
            "--fill-gaps needs exactly one time key, but there are %zu", count);
    return key_index;
}

static sumac_window_operand make_column_operand(sumac_planner *planner, size_t column, sumac_type type)
{
    return make_window_operand(planner, expr_pool_add_column(planner->plan->finalize.exprs, (uint32_t)column,
                                                             type, TEXT("--fill-gaps"),
                                                             planner->plan->finalize.hints[column]));
}

void plan_gap_filling(sumac_planner *planner)
{
    sumac_plan *plan = planner->plan;
    sumac_finalize_plan *finalize = &plan->finalize;
    size_t time_key = find_time_key(planner);
    if (has_sql_error(planner->err))
        return;
    sumac_window_pass *pass = ARENA_PUSH(&plan->arena, finalize->passes, finalize->pass_count);
    pass->filter = EXPR_NONE;
    planner->first_open_pass = 1;
    sumac_window_operand set =
        make_column_operand(planner, plan->key_count + plan->aggregate_count, TYPE_NUMBER);
    add_window_operand(planner, &pass->partition, set);
    for (size_t i = 0; i < plan->key_count; i++)
        add_window_operand(planner, i == time_key ? &pass->order : &pass->partition,
                           make_column_operand(planner, i, expr_pool_get_type(plan->exprs, plan->keys[i])));
    pass->inputs = pass->order;
    pass->call_count = GAP_CALL_COUNT;
    pass->calls = ARENA_ARRAY(&plan->arena, sumac_window_call, GAP_CALL_COUNT);
    pass->calls[GAP_ROW_NUMBER] =
        (sumac_window_call){.function = window_function_find(TEXT("row_number")), .type = TYPE_NUMBER};
    pass->calls[GAP_NEXT_TIME] = (sumac_window_call){
        .function = window_function_find(TEXT("lead")), .parameter = 1, .type = pass->order.items->type};

    const sumac_ast_node *key = planner->keys.items[time_key];
    sumac_expr args[] = {lower_group_expr(planner, find_bucket_width(planner, key), USE_RAW), set.expr};
    args[1] = lower_call(planner, finalize->exprs, key->location, "*", args, countof(args));
    args[0] = pass->order.items->expr;
    finalize->gaps = (sumac_gap_plan){
        .is_enabled = true,
        .time_key = time_key,
        .bucket = lower_bucket_of(
            planner, key, lower_call(planner, finalize->exprs, key->location, "+", args, countof(args)))};
}
