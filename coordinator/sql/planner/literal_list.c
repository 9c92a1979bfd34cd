/* Lowers an IN with AST_LITERALS arguments. Their items are parsed and bound a batch at a time. */
#include "common/expr/membership.h"
#include "coordinator/sql/parser/parser.h"
#include "coordinator/sql/planner/planning.h"

static void pack_items(const sumac_planner *planner, const sumac_ast_node *literals,
                       sumac_list_packer *packer)
{
    sumac_arena scratch = {};
    sumac_plan item_plan = {};
    sumac_planner item_planner = {.arena = &scratch, .err = planner->err, .plan = &item_plan};
    sumac_parser parser = parser_from_string(literals->text.data, &scratch, planner->err);
    size_t item_count = 0;
    do {
        if (item_count++ % BATCH_ROWS == 0) {
            arena_reset(&scratch);
            item_plan.exprs = list_packer_reset_item_pool(packer);
        }
        sumac_expr item = lower_row_expr(&item_planner, parse_operand(&parser), USE_RAW);
        if (!has_sql_error(planner->err) && !list_packer_add_item(packer, item, planner->err))
            attach_error_location(planner->err, literals->location);
    } while (parser.consumed_end < literals->text.data + literals->text.len && parser_accept(&parser, ","));
    arena_free(&scratch);
}

sumac_expr lower_in_list(sumac_planner *planner, sumac_expr_pool *exprs, const sumac_ast_node *call,
                         sumac_expr *args)
{
    size_t count = 0;
    for (size_t i = 0; i < call->args.count; i++)
        if (call->args.items[i]->kind != AST_LITERALS)
            args[count++] = args[i];
    sumac_expr condition = lower_call(planner, exprs, call->location, "in", args, count);
    if (count == call->args.count)
        return condition;
    sumac_list_packer *packer = list_packer_new(exprs, args[0]);
    for (size_t i = 0; i < call->args.count; i++)
        if (call->args.items[i]->kind == AST_LITERALS)
            pack_items(planner, call->args.items[i], packer);
    if (!has_sql_error(planner->err) && !list_packer_finish(packer, &condition, planner->err))
        attach_error_location(planner->err, call->location);
    list_packer_destroy(&packer);
    return has_sql_error(planner->err) ? expr_pool_add_null(exprs) : condition;
}
