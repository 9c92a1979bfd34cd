/*
 * Plans histogram(x [, bins]) as a key: the lower edge of the equal-width bin that holds x. The edges depend
 * on the range of x, so a query with such a key is planned twice. The first plan is a range scan, which has
 * the query's sources and WHERE conditions and outputs the minimum and maximum of each x.
 */
#include "coordinator/sql/planner/planning.h"

constexpr uint64_t MAX_BIN_COUNT = 10000;
constexpr int64_t DEFAULT_MAX_BIN_COUNT = 20;
constexpr int32_t WIDTH_SIGNIFICANT_DIGITS = 6;

typedef struct {
    sumac_number first_edge, width;
    sumac_number last_edge; /* the last bin also holds the values at its upper edge */
} bin_layout;

static sumac_number make_integer(int64_t value)
{
    return number_make_narrow(value, 0);
}

/* Returns floor(log10(number)) for a positive `number`. */
static int32_t get_magnitude(sumac_number number)
{
    sumac_buffer text = {};
    number_format(number, &text);
    buffer_append_byte(&text, '\0');
    int32_t point_index = (int32_t)strcspn(text.data, "."), digit_index = (int32_t)strspn(text.data, "0.");
    buffer_free(&text);
    return point_index - digit_index - (digit_index < point_index);
}

static sumac_number make_power_of_ten(int32_t exponent, sumac_arena *arena)
{
    mpz_t coefficient;
    mpz_init(coefficient);
    mpz_ui_pow_ui(coefficient, 10, (unsigned long)MAX(exponent, 0));
    sumac_number power = number_from_mpz(coefficient, (uint32_t)MAX(-exponent, 0), arena);
    mpz_clear(coefficient);
    return power;
}

/* Returns the largest multiple of `width` that does not exceed `value`. */
static sumac_number round_down_to_multiple(sumac_number value, sumac_number width, sumac_arena *arena)
{
    sumac_number multiple = number_multiply(number_divide_integer(value, width, arena), width, arena);
    return number_compare(multiple, value) > 0 ? number_subtract(multiple, width, arena) : multiple;
}

/* Uses the smallest width of 1, 2 or 5 times a power of ten whose multiples give at most 20 bins. */
static bin_layout lay_out_round_bins(sumac_number min, sumac_number max, sumac_arena *arena)
{
    static const int64_t mantissas[] = {1, 2, 5};
    for (int32_t exponent = get_magnitude(number_subtract(max, min, arena)) - 2;; exponent++) {
        for (size_t i = 0; i < countof(mantissas); i++) {
            sumac_number width =
                number_multiply(make_integer(mantissas[i]), make_power_of_ten(exponent, arena), arena);
            bin_layout layout = {round_down_to_multiple(min, width, arena), width,
                                 round_down_to_multiple(max, width, arena)};
            if (number_compare(number_subtract(layout.last_edge, layout.first_edge, arena),
                               number_multiply(width, make_integer(DEFAULT_MAX_BIN_COUNT), arena)) < 0)
                return layout;
        }
    }
}

/* Divides [min, max] into `bin_count` bins. The width is rounded up, so that the edges are short decimals. */
static bin_layout lay_out_counted_bins(sumac_number min, sumac_number max, int64_t bin_count,
                                       sumac_arena *arena)
{
    sumac_number quotient = number_divide(number_subtract(max, min, arena), make_integer(bin_count), arena);
    int32_t decimals = WIDTH_SIGNIFICANT_DIGITS - 1 - get_magnitude(quotient);
    sumac_number width =
        number_normalize(number_round(quotient, MAX(decimals, 0), ROUND_CEILING, arena), arena);
    sumac_number first_edge = number_normalize(min, arena);
    return (bin_layout){
        first_edge, width,
        number_add(first_edge, number_multiply(width, make_integer(bin_count - 1), arena), arena)};
}

/* Returns if(value >= last_edge, last_edge, first_edge + (value - first_edge) // width * width). */
static sumac_expr lower_bin_edge(sumac_planner *planner, sumac_sql_location location, sumac_expr value,
                                 bin_layout layout)
{
    sumac_expr_pool *exprs = planner->plan->exprs;
    const sumac_expr first_edge = expr_pool_add_number(exprs, layout.first_edge),
                     last_edge = expr_pool_add_number(exprs, layout.last_edge),
                     width = expr_pool_add_number(exprs, layout.width);
    sumac_expr edge = lower_call(planner, exprs, location, "-", (sumac_expr[]){value, first_edge}, 2);
    edge = lower_call(planner, exprs, location, "//", (sumac_expr[]){edge, width}, 2);
    edge = lower_call(planner, exprs, location, "*", (sumac_expr[]){edge, width}, 2);
    edge = lower_call(planner, exprs, location, "+", (sumac_expr[]){edge, first_edge}, 2);
    sumac_expr is_in_last_bin =
        lower_call(planner, exprs, location, ">=", (sumac_expr[]){value, last_edge}, 2);
    return lower_call(planner, exprs, location, "case", (sumac_expr[]){is_in_last_bin, last_edge, edge}, 3);
}

void lower_histogram_key(sumac_planner *planner, sumac_ast_node *call)
{
    uint64_t bin_count = 0;
    if (call->args.count == 0 || call->args.count > 2 ||
        (call->args.count == 2 &&
         (!ast_is_integer(call->args.items[1], &bin_count) || bin_count == 0 || bin_count > MAX_BIN_COUNT)))
        report_usage_error(planner->err, call->location, "Write histogram(x), or histogram(x, 20).",
                           "histogram takes a number, and optionally a bin count from 1 to 10,000");
    if (has_sql_error(planner->err))
        return;
    const size_t index = planner->histogram_count;
    sumac_histogram_key *key = ARENA_PUSH(planner->arena, planner->histograms, planner->histogram_count);
    *key = (sumac_histogram_key){.call = call};
    call->row_expr = lower_row_expr(planner, call->args.items[0], USE_NUMBER);
    if (!planner->histogram_ranges || planner->histogram_ranges[index].min == WORD_NULL)
        return;
    auto range = planner->histogram_ranges[index];
    bin_layout layout = {range.min, make_integer(1), range.min};
    if (number_compare(range.min, range.max) < 0)
        layout = bin_count ? lay_out_counted_bins(range.min, range.max, (int64_t)bin_count, planner->arena)
                           : lay_out_round_bins(range.min, range.max, planner->arena);
    key->bin_width = layout.width;
    call->row_expr = lower_bin_edge(planner, call->location, call->row_expr, layout);
}

/* The range scan applies the conditions, so they cannot depend on its result. */
static void reject_histogram_in_condition(sumac_planner *planner, const sumac_ast_node *node)
{
    if (ast_is_call(node, "histogram"))
        report_usage_error(planner->err, node->location, "Select bins with HAVING, or --having.",
                           "histogram cannot be used in WHERE");
    for (size_t i = 0; i < node->args.count; i++)
        reject_histogram_in_condition(planner, node->args.items[i]);
}

/* Replaces everything after the WHERE conditions with the minimum and maximum of each histogram's argument.
 */
static void convert_to_range_scan(sumac_planner *planner)
{
    if (planner->plan->pivot.in_column_count)
        planner->plan->where = EXPR_NONE; /* the filter of --in, which may depend on a histogram */
    plan_clear_grouping(planner->plan);
    planner->plan->finalize.is_range_scan = true;
    planner->keys = (sumac_ast_list){};
    planner->key_indexes = planner->aggregate_indexes = (sumac_hash_map){};
    planner->aggregate_filter = EXPR_NONE;
    sumac_relation outputs = {};
    for (size_t i = 0; i < 2 * planner->histogram_count; i++) {
        sumac_ast_node *number =
            assign_expr_id(planner, ast_wrap_node(planner->arena, AST_CALL, TEXT("histogram"),
                                                  planner->histograms[i / 2].call->args.items[0]));
        number->row_expr = planner->histograms[i / 2].call->row_expr;
        relation_add_entry(
            &outputs, planner->arena,
            (sumac_relation_entry){
                .name = arena_printf(planner->arena, "%s%zu", i % 2 ? "max" : "min", i / 2 + 1),
                .value = make_resolved_aggregate(planner, i % 2 ? "max" : "min", number)});
    }
    plan_grouped_result(planner, &(sumac_result_clauses){.outputs = &outputs});
}

static void set_output_bin_widths(sumac_planner *planner)
{
    sumac_plan *plan = planner->plan;
    for (const sumac_histogram_key *key = planner->histograms;
         key < planner->histograms + planner->histogram_count; key++) {
        sumac_expr edge = lower_group_expr(planner, key->call, USE_RAW);
        for (size_t i = 0; i < plan->output_count; i++)
            if (plan->outputs[i].expr == edge && number_is_narrow(key->bin_width))
                plan->outputs[i].field.bin_width = key->bin_width;
    }
}

void finish_histogram_keys(sumac_planner *planner)
{
    if (!planner->histogram_count)
        return;
    for (size_t i = 0; i < planner->conditions.count; i++)
        reject_histogram_in_condition(planner, planner->conditions.items[i]);
    if (!has_sql_error(planner->err))
        (planner->histogram_ranges ? set_output_bin_widths : convert_to_range_scan)(planner);
}
