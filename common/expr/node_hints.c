#include "common/expr/node_hints.h"

#include "common/expr/convert.h"
#include "common/expr/interval.h"
#include "common/value/column_parse.h"

typedef enum : uint8_t { EXACTNESS_OF_ARGS, EXACTNESS_EXACT, EXACTNESS_INEXACT } exactness_rule;

typedef enum : uint8_t {
    ADDITIVE_NEVER,
    ADDITIVE_IF_ALL_ARGS,
    ADDITIVE_IF_FIRST_ARG, /* and the other arguments are constants */
    ADDITIVE_IF_ONE_ARG,   /* likewise */
} additivity_rule;

typedef struct {
    const char *name;
    exactness_rule exactness;
    additivity_rule additivity;
} number_rule;

/* Any other function is inexact if an argument is, and is not additive. */
static const number_rule number_rules[] = {
    {"+", .additivity = ADDITIVE_IF_ALL_ARGS},
    {"-", .additivity = ADDITIVE_IF_ALL_ARGS},
    {"negate", .additivity = ADDITIVE_IF_ALL_ARGS},
    {"*", .additivity = ADDITIVE_IF_ONE_ARG},
    {"coalesce", .additivity = ADDITIVE_IF_FIRST_ARG},
    {"as number", .additivity = ADDITIVE_IF_FIRST_ARG},
    {"/", EXACTNESS_INEXACT, ADDITIVE_IF_FIRST_ARG},
    {"as double", EXACTNESS_INEXACT, ADDITIVE_IF_FIRST_ARG},
    {"try double", EXACTNESS_INEXACT, ADDITIVE_IF_FIRST_ARG},
    {"sqrt", .exactness = EXACTNESS_INEXACT},
    {"cbrt", .exactness = EXACTNESS_INEXACT},
    {"exp", .exactness = EXACTNESS_INEXACT},
    {"ln", .exactness = EXACTNESS_INEXACT},
    {"log2", .exactness = EXACTNESS_INEXACT},
    {"log10", .exactness = EXACTNESS_INEXACT},
    {"pow", .exactness = EXACTNESS_INEXACT},
    {"round", EXACTNESS_EXACT, ADDITIVE_IF_FIRST_ARG},
    {"fit to type", EXACTNESS_EXACT, ADDITIVE_IF_FIRST_ARG},
    {"try to fit", EXACTNESS_EXACT, ADDITIVE_IF_FIRST_ARG},
    {"trunc", .exactness = EXACTNESS_EXACT},
    {"floor", .exactness = EXACTNESS_EXACT},
    {"ceil", .exactness = EXACTNESS_EXACT},
    {"sign", .exactness = EXACTNESS_EXACT},
    {"//", .exactness = EXACTNESS_EXACT},
};

static number_rule find_number_rule(const sumac_function *function)
{
    for (size_t i = 0; i < countof(number_rules); i++)
        if (strcmp(number_rules[i].name, function->names[0]) == 0)
            return number_rules[i];
    return (number_rule){};
}

static sumac_type_hints infer_number_hints(const sumac_expr_pool *exprs, const sumac_expr_node *node)
{
    if (node->kind == EXPR_NODE_LITERAL)
        return (sumac_type_hints){};
    if (node->kind == EXPR_NODE_COLUMN)
        return (sumac_type_hints){.float_bytes = node->column_hints.float_bytes,
                                  .is_inexact = node->column_hints.is_inexact,
                                  .is_additive = node->column_hints.is_additive};
    const number_rule rule = find_number_rule(node->function);
    size_t additive_count = 0, constant_count = 0;
    bool has_inexact_arg = false;
    for (size_t i = 0; i < node->arg_count; i++) {
        const sumac_expr_node *arg = expr_pool_get_node(exprs, node->args[i]);
        has_inexact_arg |= arg->hints.is_inexact;
        additive_count += arg->hints.is_additive && (i == 0 || rule.additivity != ADDITIVE_IF_FIRST_ARG);
        constant_count += arg->is_constant;
    }
    return (sumac_type_hints){.is_inexact = rule.exactness == EXACTNESS_OF_ARGS
                                                ? has_inexact_arg
                                                : rule.exactness == EXACTNESS_INEXACT,
                              .is_additive = rule.additivity == ADDITIVE_IF_ALL_ARGS
                                                 ? additive_count == node->arg_count
                                                 : rule.additivity != ADDITIVE_NEVER && additive_count == 1 &&
                                                       constant_count + 1 == node->arg_count};
}

/* Returns true if `node` has a column or a time among its arguments, but no text that --date-format reads. */
static bool is_computed_from_typed_values(const sumac_expr_pool *exprs, const sumac_expr_node *node)
{
    bool has_variable_arg = false;
    for (size_t i = 0; i < node->arg_count; i++) {
        const sumac_expr_node *arg = expr_pool_get_node(exprs, node->args[i]);
        if (!arg->is_constant && type_is_text(arg->type) && !arg->hints.ignores_date_format)
            return false;
        has_variable_arg |= !arg->is_constant || type_is_time(arg->type);
    }
    return has_variable_arg;
}

/* A text that is cut from a column is parsed like it, except that only money has the same value without its
 * unit. */
static sumac_type_hints infer_text_hints(const sumac_expr_pool *exprs, const sumac_expr_node *node)
{
    const sumac_expr_node *source = expr_find_source_column(exprs, node);
    sumac_type_hints hints = source ? source->column_hints : (sumac_type_hints){};
    hints.has_text = true;
    hints.is_interval =
        node->kind == EXPR_NODE_COLUMN ? hints.is_interval && node->use == USE_RAW : node_is_interval(node);
    hints.ignores_date_format |= is_computed_from_typed_values(exprs, node);
    hints.float_bytes = 0;
    hints.is_declared = hints.is_inexact = hints.is_additive = hints.has_row_hints = false;
    hints.is_unit_optional = unit_is_money(hints.unit);
    hints.unit = hints.is_unit_optional ? hints.unit : UNIT_NONE;
    return hints;
}

/* Returns true if the TYPE_TEXT `node` is a JSON value, or a column of an earlier stage that holds one. */
static bool is_json_text(const sumac_expr_node *node)
{
    if (node->kind == EXPR_NODE_COLUMN)
        return node->use == USE_RAW && node->column_hints.type == COLUMN_TYPE_JSON;
    return node->kind == EXPR_NODE_CALL && strcmp(node->function->names[0], "json_extract") == 0;
}

sumac_type_hints expr_infer_hints(const sumac_expr_pool *exprs, const sumac_expr_node *node)
{
    if (node->type == TYPE_CELL) {
        sumac_type_hints hints = node->column_hints;
        for (size_t i = 0; i < node->arg_count; i++)
            if (expr_pool_get_type(exprs, node->args[i]) == TYPE_CELL)
                hints = type_hints_merge(hints, expr_pool_get_hints(exprs, node->args[i]));
        return hints;
    }
    sumac_type_hints hints = node->type == TYPE_TEXT     ? infer_text_hints(exprs, node)
                             : node->type == TYPE_NUMBER ? infer_number_hints(exprs, node)
                                                         : (sumac_type_hints){};
    hints.type =
        node->type == TYPE_TEXT && is_json_text(node) ? COLUMN_TYPE_JSON : type_get_column_type(node->type);
    return hints;
}
