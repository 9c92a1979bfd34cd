/*
 * Each conjunct is planned alone, against a schema of just the path's columns. One that names any other
 * column fails to bind, and is left to the scan.
 */
#include "coordinator/sql/planner/pruning.h"

#include "common/base/memory.h"
#include "common/expr/evaluator.h"
#include "common/value/order.h"
#include "coordinator/sql/binder/path_schema.h"
#include "coordinator/sql/planner/planning.h"

constexpr size_t MAX_CONJUNCTS = 64;

typedef struct {
    sumac_plan *plan; /* NULL if the conjunct does not bind */
    sumac_evaluator *evaluator;
    bool uses_file;
} bound_conjunct;

/* Another input may turn a path column into text, so a path is rejected only if it fails with both typings.
 */
typedef enum : uint8_t { TYPING_INFERRED, TYPING_TEXT, TYPING_COUNT } column_typing;

typedef struct {
    const sumac_ast_node *node;
    sumac_text source_alias;
    bound_conjunct bound[TYPING_COUNT];
} conjunct;

typedef struct {
    sumac_path_filter filter;
    const sumac_input_options *options;
    conjunct conjuncts[MAX_CONJUNCTS];
    size_t count;
    sumac_text directory; /* the conjuncts are bound to its columns */
    sumac_path_columns columns;
    sumac_arena directory_arena, scratch;
} pruning_filter;

static void add_conjuncts(pruning_filter *self, const sumac_ast_node *node, sumac_text source_alias)
{
    if (node->kind == AST_CALL && text_equal(node->text, TEXT("and"))) {
        for (size_t i = 0; i < node->args.count; i++)
            add_conjuncts(self, node->args.items[i], source_alias);
    } else if (node->has_column_ref && self->count < MAX_CONJUNCTS) {
        self->conjuncts[self->count++] = (conjunct){.node = node, .source_alias = source_alias};
    }
}

/* Adds the conjuncts of `block` and its sources. Returns true if its outputs keep the input's column names.
 */
static bool collect_conjuncts(pruning_filter *self, const sumac_query *block)
{
    const sumac_query *source = query_get_inlined_source(block);
    if ((source && !collect_conjuncts(self, source)) || block->joins.count)
        return false;
    if (block->where)
        add_conjuncts(self, block->where, block->source_alias);
    for (size_t i = 0; i < block->select_list.count; i++) {
        const sumac_select_item *item = &block->select_list.items[i];
        if (item->alias.len || (item->node->kind != AST_NAME && item->node->kind != AST_STAR))
            return false;
    }
    return true;
}

/* Returns true if `node` consists of literals, calls and names, without a subquery or a column pattern. */
static bool is_self_contained(const sumac_ast_node *node)
{
    for (size_t i = 0; i < node->args.count; i++)
        if (!is_self_contained(node->args.items[i]))
            return false;
    return node->kind <= AST_CALL;
}

static bound_conjunct bind_conjunct(pruning_filter *self, const conjunct *condition, column_typing typing)
{
    if (!is_self_contained(condition->node))
        return (bound_conjunct){};
    sumac_arena *arena = &self->scratch;
    sumac_input_schema schema = {.format = FORMAT_LINES,
                                 .columns = ARENA_ARRAY(arena, sumac_input_column, self->columns.count),
                                 .column_count = self->columns.count};
    for (size_t i = 0; i < schema.column_count; i++) {
        sumac_path_column column = self->columns.items[i];
        column.value = typing == TYPING_TEXT ? arena_copy(arena, TEXT("text")) : column.value;
        schema.columns[i] = path_column_infer_type(&column, self->options, arena);
    }
    sumac_error err = {};
    bound_conjunct bound = {.plan = plan_new()};
    bound.plan->input = *self->options;
    bound.plan->input.is_cached = bound.plan->input.has_since = bound.plan->input.has_until = false;
    sumac_planner planner = {.arena = arena,
                             .err = &err,
                             .plan = bound.plan,
                             .schema.missing_column = TEXT_NULL,
                             .aggregate_filter = EXPR_NONE};
    unified_schema_build(&planner, &(sumac_planner_input){.name = "", .schema = &schema}, 1);
    sumac_name_scope scope = {.source = &planner.schema.columns, .source_alias = condition->source_alias};
    bound.plan->where = lower_row_expr(
        &planner, resolve_row_expression(&planner, &scope, condition->node, "WHERE"), USE_CONDITION);
    bool is_bound = !has_sql_error(&err);
    for (size_t i = 0; i < bound.plan->column_count; i++) {
        bound.uses_file |= bound.plan->columns[i].kind == COLUMN_FILE;
        is_bound &= bound.plan->columns[i].kind == COLUMN_FILE ||
                    (bound.plan->columns[i].kind == COLUMN_FIELD &&
                     path_columns_find(self->columns, bound.plan->columns[i].name));
    }
    if (is_bound)
        bound.evaluator = evaluator_new(bound.plan->exprs, !self->options->no_default_null_tokens);
    else
        plan_destroy(&bound.plan);
    return bound;
}

static void unbind_conjuncts(pruning_filter *self)
{
    for (conjunct *condition = self->conjuncts; condition < self->conjuncts + self->count; condition++) {
        for (bound_conjunct *bound = condition->bound; bound < condition->bound + TYPING_COUNT; bound++) {
            evaluator_destroy(&bound->evaluator);
            plan_destroy(&bound->plan);
        }
    }
}

/* Binds the conjuncts to the columns of the directories in `path`. */
static void bind_directory(pruning_filter *self, sumac_text path)
{
    /* Only the part through the last key=value directory matters. */
    const char *slash = memrchr(path.data, '/', path.len);
    const char *equals = slash ? memrchr(path.data, '=', (size_t)(slash - path.data)) : nullptr;
    sumac_text directory = text_from_range(path.data, equals ? strchr(equals, '/') + 1 : path.data);
    if (self->directory.data && text_equal(directory, self->directory))
        return;
    unbind_conjuncts(self);
    arena_reset(&self->directory_arena);
    self->directory = arena_copy(&self->directory_arena, directory);
    self->columns = path_columns_parse(directory, &self->directory_arena);
    for (conjunct *condition = self->conjuncts; condition < self->conjuncts + self->count; condition++) {
        condition->bound[TYPING_INFERRED] = bind_conjunct(self, condition, TYPING_INFERRED);
        if (condition->bound[TYPING_INFERRED].plan)
            condition->bound[TYPING_TEXT] = bind_conjunct(self, condition, TYPING_TEXT);
    }
}

/* Returns true if `bound` is false or NULL for `path`. A value that makes a bad row is left to the scan. */
static bool rejects_path(pruning_filter *self, const bound_conjunct *bound, sumac_text path)
{
    const sumac_plan *plan = bound->plan;
    sumac_column *columns = ARENA_ARRAY(&self->scratch, sumac_column, plan->column_count);
    sumac_text *cells = ARENA_ARRAY(&self->scratch, sumac_text, plan->column_count);
    for (size_t i = 0; i < plan->column_count; i++) {
        bool is_file = plan->columns[i].kind == COLUMN_FILE;
        cells[i] = is_file ? path : path_columns_find(self->columns, plan->columns[i].name)->value;
        if (!is_file && cell_is_null_token(cells[i]))
            return false; /* whether it is NULL depends on the other inputs */
        columns[i] =
            (sumac_column){.vector = {.type = TYPE_CELL, .cells = &cells[i]}, .style = NUMBER_STYLE_POINT};
    }
    evaluator_begin_batch(bound->evaluator, columns);
    return evaluator_filter_rows(bound->evaluator, plan->where, (sumac_selection){.count = 1}).count == 0 &&
           !evaluator_get_bad_rows(bound->evaluator);
}

static bool accepts_path(sumac_path_filter *filter, const char *path_string)
{
    pruning_filter *self = (pruning_filter *)filter;
    arena_reset(&self->scratch);
    sumac_text path = arena_copy(&self->scratch, text_from_string(path_string));
    bool is_directory = path.len && path.data[path.len - 1] == '/';
    bind_directory(self, path);
    for (const conjunct *condition = self->conjuncts; condition < self->conjuncts + self->count;
         condition++) {
        const bound_conjunct *inferred = &condition->bound[TYPING_INFERRED],
                             *text = &condition->bound[TYPING_TEXT];
        if (inferred->plan && !(is_directory && inferred->uses_file) && rejects_path(self, inferred, path) &&
            (!text->plan || rejects_path(self, text, path))) {
            filter->rejected_count++;
            return false;
        }
    }
    return true;
}

static size_t measure_filtered_prefix(sumac_path_filter *filter, const char *path)
{
    pruning_filter *self = (pruning_filter *)filter;
    size_t prefix_len = 0, max_bound_count = 0;
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
        arena_reset(&self->scratch);
        bind_directory(self, text_from_range(path, slash + 1));
        size_t bound_count = 0;
        for (size_t i = 0; i < self->count; i++) {
            const bound_conjunct *bound = &self->conjuncts[i].bound[TYPING_INFERRED];
            bound_count += bound->plan && !bound->uses_file;
        }
        if (bound_count > max_bound_count) {
            max_bound_count = bound_count;
            prefix_len = (size_t)(slash + 1 - path);
        }
    }
    return prefix_len;
}

sumac_path_filter *pruning_filter_new(const sumac_query *query, const sumac_input_options *options)
{
    pruning_filter *self = MEM_NEW(pruning_filter);
    self->filter =
        (sumac_path_filter){.accepts = accepts_path, .measure_filtered_prefix = measure_filtered_prefix};
    self->options = options;
    collect_conjuncts(self, query);
    if (self->count)
        return &self->filter;
    free(self);
    return nullptr;
}

void pruning_filter_destroy(sumac_path_filter **filter)
{
    pruning_filter *self = (pruning_filter *)*filter;
    if (!self)
        return;
    unbind_conjuncts(self);
    arena_free(&self->directory_arena);
    arena_free(&self->scratch);
    free(self);
    *filter = nullptr;
}
