#include "common/expr/analysis.h"

#include "common/expr/function.h"

static void pack_node_identity(const sumac_expr_node *node, const sumac_digest *digests, sumac_buffer *out)
{
    pack_varint(out, node->is_constant);
    pack_varint(out, node->type);
    if (node->is_constant) {
        if (node->type == TYPE_NUMBER)
            pack_number(out, node->word);
        else if (!type_is_text(node->type))
            pack_word(out, (uint64_t)node->word);
        pack_text(out, node->text);
    }
    /* The value of a constant text may also depend on the state that its function prepared. */
    if (node->is_constant && (node->kind != EXPR_NODE_CALL || !type_is_text(node->type)))
        return;
    if (node->kind != EXPR_NODE_CALL) {
        buffer_append_text(out, node->packed);
        return;
    }
    pack_text(out, text_from_string(node->function->names[0]));
    for (size_t i = 0; i < node->arg_count; i++)
        buffer_append(out, &digests[node->args[i]], sizeof *digests);
}

const sumac_digest *expr_pool_hash_nodes(const sumac_expr_pool *exprs, sumac_arena *arena)
{
    sumac_digest *digests = ARENA_ARRAY(arena, sumac_digest, expr_pool_get_count(exprs));
    sumac_buffer identity = {};
    for (sumac_expr expr = 0; expr < expr_pool_get_count(exprs); expr++) {
        identity.len = 0;
        pack_node_identity(expr_pool_get_node(exprs, expr), digests, &identity);
        digests[expr] = digest_from_text(buffer_get_text(&identity), 0);
    }
    buffer_free(&identity);
    return digests;
}

static bool is_call(const sumac_expr_node *node, const char *name)
{
    return node->kind == EXPR_NODE_CALL && strcmp(node->function->names[0], name) == 0;
}

sumac_expr expr_pool_skip_date_conversion(const sumac_expr_pool *exprs, sumac_expr expr)
{
    const sumac_expr_node *node = expr_pool_get_node(exprs, expr);
    return is_call(node, "as time") && expr_pool_get_type(exprs, node->args[0]) == TYPE_DATE ? node->args[0]
                                                                                             : expr;
}

/* Narrows `filter->range` and returns true if `node` bounds the filter's time by a constant. */
static bool apply_bound(const sumac_expr_pool *exprs, const sumac_expr_node *node, sumac_time_filter *filter)
{
    bool is_strict = is_call(node, "<") || is_call(node, ">");
    bool is_less = is_call(node, "<") || is_call(node, "<=");
    if (!is_strict && !is_less && !is_call(node, ">="))
        return false;
    bool is_bound_first = expr_pool_get_node(exprs, node->args[0])->is_constant;
    const sumac_expr_node *bound = expr_pool_get_node(exprs, node->args[!is_bound_first]);
    const sumac_expr_node *time =
        expr_pool_get_node(exprs, expr_pool_skip_date_conversion(exprs, node->args[is_bound_first]));
    if (!bound->is_constant || node_is_null(bound) || time->is_constant || !type_is_time(time->type) ||
        !type_is_time(bound->type) || (filter->time != EXPR_NONE && filter->time != time->id))
        return false;
    filter->time = time->id;
    filter->preceding_count = filter->conjunct_count;
    if (is_less != is_bound_first)
        filter->range.last = MIN(filter->range.last, bound->word - is_strict);
    else
        filter->range.first = MAX(filter->range.first, bound->word + is_strict);
    return true;
}

static void add_conjuncts(const sumac_expr_pool *exprs, sumac_expr condition, sumac_time_filter *filter,
                          sumac_arena *arena)
{
    const sumac_expr_node *node = expr_pool_get_node(exprs, condition);
    if (is_call(node, "and") && !node->is_constant) {
        for (size_t i = 0; i < node->arg_count; i++)
            add_conjuncts(exprs, node->args[i], filter, arena);
    } else if (!apply_bound(exprs, node, filter)) {
        *ARENA_PUSH(arena, filter->conjuncts, filter->conjunct_count) = condition;
    }
}

sumac_time_filter expr_pool_split_time_range(const sumac_expr_pool *exprs, sumac_expr condition,
                                             sumac_arena *arena)
{
    sumac_time_filter filter = {.time = EXPR_NONE, .range = {INT64_MIN, INT64_MAX}};
    if (condition != EXPR_NONE)
        add_conjuncts(exprs, condition, &filter, arena);
    return filter;
}
