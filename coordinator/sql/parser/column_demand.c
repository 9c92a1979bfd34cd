#include "coordinator/sql/parser/column_demand.h"

#include "coordinator/sql/parser/ast.h"

static bool has_wildcard_option(sumac_string_list options)
{
    for (size_t i = 0; i < options.count; i++)
        if (strchr(options.items[i], '*'))
            return true;
    return false;
}

static bool is_wildcard(const sumac_ast_node *selector)
{
    return selector->kind == AST_STAR || selector->kind == AST_PATTERN || selector->kind == AST_REGEX;
}

/* For UNPIVOT and profile. */
static bool stacks_unnamed_columns(const sumac_query *block)
{
    const sumac_subcommand_options *options = block->subcommand;
    if (options)
        return (!options->columns.count && !options->unpivot.count) ||
               has_wildcard_option(options->columns) || has_wildcard_option(options->unpivot) ||
               has_wildcard_option(options->keep);
    bool has_wildcard = false;
    for (size_t i = 0; i < block->unpivot.unpivoted.count; i++)
        has_wildcard |= is_wildcard(block->unpivot.unpivoted.items[i]);
    return has_wildcard;
}

/* `is_star_used` is true if the next block, or the result, needs every column of `block`. */
static bool block_reads_all_columns(const sumac_query *block, bool is_star_used)
{
    switch (block->kind) {
    case QUERY_SELECT:
        for (size_t i = 0; i < block->select_list.count; i++)
            if (is_wildcard(block->select_list.items[i].node))
                return is_star_used || block->is_distinct || block->groups_by_all;
        return false;
    case QUERY_PIVOT:
        return !block->pivot.has_by;
    case QUERY_UNPIVOT:
        return stacks_unnamed_columns(block) ||
               (is_star_used && !(block->subcommand && block->subcommand->keep.count));
    case QUERY_PROFILE:
        return stacks_unnamed_columns(block);
    default:
        return true;
    }
}

bool query_reads_all_columns(const sumac_query *query)
{
    bool reads_all = !query->is_star_unused;
    for (const sumac_query *block = query; block; block = query_get_inlined_source(block))
        reads_all = block_reads_all_columns(block, reads_all);
    return reads_all;
}
