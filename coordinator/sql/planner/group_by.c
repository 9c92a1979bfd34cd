/* Plans GROUP BY keys, and expands ROLLUP, CUBE and GROUPING SETS into grouping sets. */
#include "coordinator/sql/planner/planning.h"

#include <stdlib.h>

constexpr int CUBE_MAX_KEYS = 12;
constexpr size_t MAX_GROUPING_SETS = 1 << CUBE_MAX_KEYS;

size_t find_group_key(const sumac_planner *planner, const sumac_ast_node *node)
{
    return hash_map_find(&planner->key_indexes, HASH_MAP_KEY(node->expr_id));
}

size_t add_group_key(sumac_planner *planner, sumac_ast_node *node)
{
    sumac_plan *plan = planner->plan;
    if (node->has_aggregate)
        report_usage_error(planner->err, node->location, nullptr, "an aggregate cannot be a key");
    reject_windows(planner, node, "a key");
    size_t index =
        hash_map_insert(&planner->key_indexes, planner->arena, HASH_MAP_KEY(node->expr_id), plan->key_count);
    if (index == plan->key_count) {
        if (ast_is_call(node, "histogram"))
            lower_histogram_key(planner, node);
        /* A pivot outputs its keys unchanged, so intervals are not converted to seconds. */
        sumac_expr key =
            (plan->pivot.on_key_count ? lower_row_expr : lower_row_expr_as_scalar)(planner, node, USE_RAW);
        *ARENA_PUSH(&plan->arena, plan->keys, plan->key_count) = key;
        ast_list_append(planner->arena, &planner->keys, node);
    }
    return index;
}

void add_grouping_set(sumac_planner *planner, sumac_grouping_set set)
{
    sumac_plan *plan = planner->plan;
    *ARENA_PUSH(&plan->arena, plan->sets, plan->set_count) = set;
}

void check_grouping_key_limit(sumac_planner *planner, sumac_sql_location location)
{
    if (planner->plan->key_count > GROUPING_SET_MAX_KEYS)
        report_limit_error(planner->err, location, "a grouping with subtotals is over the limit of %d keys",
                           GROUPING_SET_MAX_KEYS);
}

/* A list of grouping sets. Bit i of a mask is set if the set groups by key i. */
typedef struct {
    uint64_t *masks;
    size_t count;
} key_mask_list;

typedef struct {
    sumac_planner *planner;
    const sumac_name_scope *scope;
    bool keys_are_fixed;
} expansion_state;

static void append_mask(expansion_state *state, key_mask_list *list, uint64_t mask,
                        sumac_sql_location location)
{
    if (list->count < MAX_GROUPING_SETS)
        *ARENA_PUSH(state->planner->arena, list->masks, list->count) = mask;
    else
        report_limit_error(state->planner->err, location, "the grouping is over the limit of 4,096 sets");
}

static key_mask_list list_from_mask(expansion_state *state, uint64_t mask)
{
    key_mask_list list = {};
    append_mask(state, &list, mask, (sumac_sql_location){});
    return list;
}

static key_mask_list compute_cross_product(expansion_state *state, key_mask_list left, key_mask_list right,
                                           sumac_sql_location location)
{
    key_mask_list list = {};
    for (size_t i = 0; i < left.count && !has_sql_error(state->planner->err); i++)
        for (size_t j = 0; j < right.count; j++)
            append_mask(state, &list, left.masks[i] | right.masks[j], location);
    return list;
}

static key_mask_list expand_grouping_element(expansion_state *state, const sumac_ast_node *node);

/* Returns the key mask of a ROLLUP or CUBE `member`, which is one key or a parenthesised list of keys. */
static uint64_t compute_member_mask(expansion_state *state, const sumac_ast_node *member)
{
    key_mask_list list = expand_grouping_element(state, member);
    if (list.count != 1)
        report_usage_error(state->planner->err, member->location, nullptr,
                           "ROLLUP and CUBE take keys, not sets of them");
    return list.count ? list.masks[0] : 0;
}

static key_mask_list expand_rollup(expansion_state *state, const sumac_ast_node *node)
{
    key_mask_list list = list_from_mask(state, 0);
    for (size_t i = 0; i < node->args.count; i++)
        append_mask(state, &list,
                    list.masks[list.count - 1] | compute_member_mask(state, node->args.items[i]),
                    node->location);
    return list;
}

static key_mask_list expand_cube(expansion_state *state, const sumac_ast_node *node)
{
    if (node->args.count > CUBE_MAX_KEYS)
        report_limit_error(state->planner->err, node->location, "a cube of %zu keys is over the limit of %d",
                           node->args.count, CUBE_MAX_KEYS);
    key_mask_list list = list_from_mask(state, 0);
    for (size_t i = 0; i < node->args.count; i++) {
        uint64_t masks[] = {compute_member_mask(state, node->args.items[i]), 0};
        list = compute_cross_product(state, list, (key_mask_list){masks, countof(masks)}, node->location);
    }
    return list;
}

static key_mask_list expand_key(expansion_state *state, const sumac_ast_node *node)
{
    sumac_planner *planner = state->planner;
    sumac_ast_node *key = node->kind == AST_POSITION
                              ? resolve_output_position(planner, &state->scope->outputs, node)
                              : resolve_row_expression(planner, state->scope, node, "GROUP BY");
    if (state->keys_are_fixed && find_group_key(planner, key) == HASH_MAP_NOT_FOUND)
        report_usage_error(planner->err, node->location, "Add it to --by.", "%.*s is not one of the keys",
                           TEXT_ARG(node->location.text));
    size_t index = add_group_key(planner, key);
    return list_from_mask(state, index < GROUPING_SET_MAX_KEYS ? UINT64_C(1) << index : 0);
}

static key_mask_list expand_grouping_element(expansion_state *state, const sumac_ast_node *node)
{
    if (node->kind == AST_ROLLUP)
        return expand_rollup(state, node);
    if (node->kind == AST_CUBE)
        return expand_cube(state, node);
    if (node->kind != AST_TUPLE && node->kind != AST_GROUPING_SETS)
        return expand_key(state, node);
    key_mask_list list = node->kind == AST_TUPLE ? list_from_mask(state, 0) : (key_mask_list){};
    for (size_t i = 0; i < node->args.count; i++) {
        key_mask_list member = expand_grouping_element(state, node->args.items[i]);
        if (node->kind == AST_TUPLE)
            list = compute_cross_product(state, list, member, node->location);
        for (size_t j = 0; node->kind == AST_GROUPING_SETS && j < member.count; j++)
            append_mask(state, &list, member.masks[j], node->location);
    }
    return list;
}

static int compare_sets(const void *a, const void *b)
{
    sumac_grouping_set left = *(const sumac_grouping_set *)a;
    sumac_grouping_set right = *(const sumac_grouping_set *)b;
    return (left > right) - (left < right);
}

void plan_group_by(sumac_planner *planner, const sumac_name_scope *scope, const sumac_ast_node *group_by,
                   bool keys_are_fixed)
{
    expansion_state state = {planner, scope, keys_are_fixed};
    key_mask_list list = expand_grouping_element(&state, group_by);
    sumac_plan *plan = planner->plan;
    if (list.count > 1 || keys_are_fixed)
        check_grouping_key_limit(planner, group_by->location);
    if (has_sql_error(planner->err))
        return;
    sumac_grouping_set all_keys = grouping_set_from_range(0, MIN(plan->key_count, GROUPING_SET_MAX_KEYS));
    for (size_t i = 0; i < list.count; i++)
        add_grouping_set(planner, all_keys & ~list.masks[i]);
    qsort(plan->sets, plan->set_count, sizeof *plan->sets, compare_sets);
}
