#include "common/base/memory.h"
#include "common/expr/code_cache.h"
#include "common/expr/coercion.h"
#include "common/expr/convert.h"
#include "common/expr/kernel.h"

/* Scratch memory for one nesting level of scopes. `inner` holds the temporary results of conditions. */
struct sumac_scratch {
    sumac_arena arena;
    sumac_scratch *inner;
};

typedef struct {
    uint64_t scope_id;
    const sumac_text *cells;
    const int64_t *words;
} cached_result;

/* Two entries per node, so that a result gathered from a parent scope does not evict the parent's result. */
typedef struct {
    cached_result computed, gathered;
    uint32_t source; /* the index plus one of the only column that the node reads; 0 until it is known */
    sumac_code_cache by_code;
} node_cache;

constexpr uint32_t SEVERAL_SOURCES = UINT32_MAX;

/* A selection that was passed in by the caller, or returned to it, during this batch. */
typedef struct scope_entry {
    sumac_scope scope;
    sumac_expr condition; /* the filter that selected its rows from the parent scope */
    struct scope_entry *next;
} scope_entry;

typedef struct {
    sumac_error_code code;
    sumac_expr expr;
    sumac_text value;
    const char *message, *hint;
} row_error;

struct sumac_evaluator {
    const sumac_expr_pool *exprs;
    const sumac_column *columns;
    bool has_null_tokens;

    node_cache *caches;
    size_t cache_count;
    bool is_filling_code_cache;
    uint64_t last_scope_id;
    scope_entry *scopes, **scopes_tail;
    sumac_scratch scratch;
    sumac_workspace workspace;

    bool *is_bad; /* NULL until a row of this batch is rejected */
    row_error *row_errors;
    size_t first_limit_row; /* the first row that exceeded a limit, or SIZE_MAX */
};

sumac_evaluator *evaluator_new(const sumac_expr_pool *exprs, bool has_null_tokens)
{
    sumac_evaluator *eval = MEM_NEW(sumac_evaluator);
    eval->exprs = exprs;
    eval->has_null_tokens = has_null_tokens;
    return eval;
}

static void free_caches(sumac_evaluator *eval)
{
    for (size_t i = 0; i < eval->cache_count; i++)
        arena_free(&eval->caches[i].by_code.arena);
    free(eval->caches);
}

void evaluator_destroy(sumac_evaluator **eval)
{
    sumac_evaluator *self = *eval;
    if (!self)
        return;
    for (sumac_scratch *scratch = self->scratch.inner, *inner; scratch; scratch = inner) {
        inner = scratch->inner;
        arena_free(&scratch->arena);
        free(scratch);
    }
    arena_free(&self->scratch.arena);
    buffer_free(&self->workspace.text);
    regex_matcher_destroy(self->workspace.matcher);
    free(self->workspace.time_cache);
    free(self->workspace.case_cache);
    free(self->row_errors);
    free_caches(self);
    free(self);
    *eval = nullptr;
}

void evaluator_begin_batch(sumac_evaluator *eval, const sumac_column *columns)
{
    size_t node_count = expr_pool_get_count(eval->exprs);
    if (node_count > eval->cache_count) { /* the pool grows between constant-folding calls */
        free_caches(eval);
        eval->cache_count = MAX(node_count, eval->cache_count * 2);
        eval->caches = MEM_ARRAY(node_cache, eval->cache_count);
    }
    arena_reset(&eval->scratch.arena);
    eval->columns = columns;
    eval->scopes = nullptr;
    eval->scopes_tail = &eval->scopes;
    eval->is_bad = nullptr;
    eval->first_limit_row = SIZE_MAX;
}

static sumac_scope create_child_scope(sumac_evaluator *eval, const sumac_scope *parent,
                                      const uint16_t *indexes, size_t count, sumac_scratch *scratch)
{
    sumac_scope scope = {
        .id = ++eval->last_scope_id, .rows = parent->rows, .parent = parent, .scratch = scratch};
    if (count == parent->rows.count)
        return scope;
    scope.indexes = indexes;
    scope.rows = (sumac_selection){indexes, count};
    if (parent->rows.rows) {
        uint16_t *rows = arena_alloc(&scratch->arena, count * sizeof *rows);
        for (size_t i = 0; i < count; i++)
            rows[i] = parent->rows.rows[indexes[i]];
        scope.rows.rows = rows;
    }
    return scope;
}

sumac_scope call_create_scope(const sumac_call *call, const uint16_t *indexes, size_t count)
{
    return create_child_scope(call->eval, call->scope, indexes, count, call->scope->scratch);
}

sumac_scope call_create_temporary_scope(const sumac_call *call, const uint16_t *indexes, size_t count)
{
    sumac_scratch *outer = call->scope->scratch;
    if (!outer->inner)
        outer->inner = MEM_NEW(sumac_scratch);
    arena_reset(&outer->inner->arena);
    return create_child_scope(call->eval, call->scope, indexes, count, outer->inner);
}

static sumac_values values_from_cached_result(cached_result result)
{
    return (sumac_values){result.cells, result.words, SIZE_MAX};
}

/*
 * Returns the result cached for `scope`, or gathers it from an ancestor's result. Returns NULL if neither
 * exists.
 */
static const cached_result *find_cached_result(node_cache *cache, const sumac_scope *scope)
{
    if (cache->computed.scope_id == scope->id)
        return &cache->computed;
    if (cache->gathered.scope_id == scope->id)
        return &cache->gathered;
    const cached_result *parent_result = scope->parent ? find_cached_result(cache, scope->parent) : nullptr;
    if (!parent_result || !scope->indexes)
        return parent_result;
    sumac_arena *arena = &scope->scratch->arena;
    cache->gathered = (cached_result){
        scope->id, gather_cells(parent_result->cells, scope->indexes, scope->rows.count, arena),
        gather_words(parent_result->words, scope->indexes, scope->rows.count, arena)};
    return &cache->gathered;
}

static sumac_values compute_node(sumac_evaluator *eval, const sumac_scope *scope, const sumac_expr_node *node,
                                 sumac_kernel_fn *kernel)
{
    sumac_call call = {.eval = eval,
                       .exprs = eval->exprs,
                       .rules = expr_pool_get_time_rules(eval->exprs),
                       .node = node,
                       .scope = scope,
                       .count = scope->rows.count,
                       .arena = &scope->scratch->arena,
                       .workspace = &eval->workspace,
                       .has_null_tokens = eval->has_null_tokens};
    if (!kernel)
        return call_read_column(&call, call_get_column(&call, node));

    if (!node->function->is_lazy) {
        sumac_values *args = arena_alloc(call.arena, node->arg_count * sizeof *args);
        for (size_t i = 0; i < node->arg_count; i++)
            args[i] = scope_eval_expr(eval, scope, node->args[i]);
        call.args = args;
    }
    if (type_is_text(node->type))
        call.cells = arena_alloc(call.arena, call.count * sizeof *call.cells);
    if (!type_is_text(node->type) || node->use == USE_ORDERING)
        call.words = arena_alloc(call.arena, call.count * sizeof *call.words);
    kernel(&call);
    return (sumac_values){call.cells, call.words, SIZE_MAX};
}

static uint32_t find_source(sumac_evaluator *eval, const sumac_expr_node *node)
{
    uint32_t *source = &eval->caches[node->id].source;
    if (*source)
        return *source;
    uint32_t found = node->kind == EXPR_NODE_COLUMN ? node->column_index + 1 : 0;
    for (size_t i = 0; i < node->arg_count; i++) {
        const sumac_expr_node *arg = expr_pool_get_node(eval->exprs, node->args[i]);
        if (!arg->is_constant)
            found = !found || found == find_source(eval, arg) ? find_source(eval, arg) : SEVERAL_SOURCES;
    }
    return *source = found ? found : SEVERAL_SOURCES;
}

/* Returns the codes of the only column that `node` reads, or NULL. */
static const sumac_dictionary_codes *find_source_codes(sumac_evaluator *eval, const sumac_expr_node *node)
{
    uint32_t source = find_source(eval, node);
    return source == SEVERAL_SOURCES ? nullptr : vector_get_codes(&eval->columns[source - 1].vector);
}

static sumac_dictionary_codes select_codes(sumac_dictionary_codes codes, sumac_selection rows,
                                           sumac_arena *arena)
{
    if (rows.rows)
        codes.codes = gather_items(codes.codes, sizeof *codes.codes, rows.rows, rows.count, arena);
    return codes;
}

/* Computes `node` once for each dictionary code. Returns false if it has to be computed for each row. */
static bool try_compute_by_code(sumac_evaluator *eval, const sumac_scope *scope, const sumac_expr_node *node,
                                sumac_values *values)
{
    bool is_plain_read =
        node->kind == EXPR_NODE_COLUMN && type_is_text(node->type) == type_is_text(node->column_type);
    if (is_plain_read || eval->is_filling_code_cache ||
        (type_is_text(node->type) && node->use == USE_ORDERING))
        return false;
    const sumac_dictionary_codes *column_codes = find_source_codes(eval, node);
    sumac_code_cache *cache = &eval->caches[node->id].by_code;
    if (LIKELY(!column_codes) || !code_cache_begin(cache, column_codes, node->type))
        return false;

    sumac_arena *arena = &scope->scratch->arena;
    sumac_dictionary_codes codes = select_codes(*column_codes, scope->rows, arena);
    uint16_t *indexes = arena_alloc(arena, scope->rows.count * sizeof *indexes);
    size_t unknown_count = code_cache_find_unknown(cache, codes.codes, scope->rows.count, indexes);
    if (unknown_count) {
        sumac_scope first_rows = create_child_scope(eval, scope, indexes, unknown_count, scope->scratch);
        eval->is_filling_code_cache = true;
        sumac_values results =
            compute_node(eval, &first_rows, node, node->function ? node->function->eval : nullptr);
        eval->is_filling_code_cache = false;
        if ((cache->is_disabled = eval->is_bad != nullptr)) /* every row of a bad code must be flagged */
            return false;
        code_cache_store(cache, codes.codes, indexes, unknown_count,
                         (sumac_vector){.type = node->type, .cells = results.cells, .words = results.words});
    }
    sumac_vector entries = {.type = node->type, .cells = cache->cells, .words = cache->words};
    sumac_vector gathered = vector_from_dictionary(&entries, codes, scope->rows.count, arena);
    *values = (sumac_values){gathered.cells, gathered.words, SIZE_MAX};
    return true;
}

void evaluator_attach_codes(sumac_evaluator *eval, sumac_expr expr, sumac_selection rows,
                            sumac_vector *values)
{
    const sumac_dictionary_codes *column_codes =
        find_source_codes(eval, expr_pool_get_node(eval->exprs, expr));
    if (LIKELY(!column_codes))
        return;
    sumac_dictionary_codes *codes = arena_alloc(&eval->scratch.arena, sizeof *codes);
    *codes = select_codes(*column_codes, rows, &eval->scratch.arena);
    codes->values = type_is_text(values->type) ? (const void *)values->cells : values->words;
    values->codes = codes;
}

sumac_values scope_eval_expr(sumac_evaluator *eval, const sumac_scope *scope, sumac_expr expr)
{
    const sumac_expr_node *node = expr_pool_get_node(eval->exprs, expr);
    if (node->is_constant)
        return (sumac_values){&node->text, &node->word, 0};
    const cached_result *cached = find_cached_result(&eval->caches[expr], scope);
    if (cached)
        return values_from_cached_result(*cached);
    sumac_values values;
    if (!try_compute_by_code(eval, scope, node, &values))
        values = compute_node(eval, scope, node, node->function ? node->function->eval : nullptr);
    eval->caches[expr].computed = (cached_result){scope->id, values.cells, values.words};
    return values;
}

sumac_values scope_eval_filter(sumac_evaluator *eval, const sumac_scope *scope, sumac_expr condition)
{
    const sumac_expr_node *node = expr_pool_get_node(eval->exprs, condition);
    if (node->is_constant || !node->function || !node->function->eval_filter)
        return scope_eval_expr(eval, scope, condition);
    return compute_node(eval, scope, node, node->function->eval_filter);
}

static const sumac_scope *register_scope(sumac_evaluator *eval, sumac_scope scope, sumac_expr condition)
{
    scope_entry *entry = arena_alloc(&eval->scratch.arena, sizeof *entry);
    *entry = (scope_entry){.scope = scope, .condition = condition};
    *eval->scopes_tail = entry;
    eval->scopes_tail = &entry->next;
    return &entry->scope;
}

static bool is_same_selection(sumac_selection a, sumac_selection b)
{
    if (a.count != b.count)
        return false;
    return a.rows == b.rows || (a.rows && b.rows && memcmp(a.rows, b.rows, a.count * sizeof *a.rows) == 0);
}

static const sumac_scope *get_or_create_scope(sumac_evaluator *eval, sumac_selection rows)
{
    for (const scope_entry *entry = eval->scopes; entry; entry = entry->next)
        if (is_same_selection(entry->scope.rows, rows))
            return &entry->scope;
    if (rows.rows) { /* copy, because the caller may reuse its array */
        size_t size = rows.count * sizeof *rows.rows;
        rows.rows = memcpy(arena_alloc(&eval->scratch.arena, size), rows.rows, size);
    }
    sumac_scope scope = {.id = ++eval->last_scope_id, .rows = rows, .scratch = &eval->scratch};
    return register_scope(eval, scope, EXPR_NONE);
}

static void broadcast_constant(sumac_evaluator *eval, const sumac_expr_node *node, const sumac_scope *scope)
{
    static const uint16_t zero_indexes[BATCH_ROWS];
    sumac_arena *arena = &eval->scratch.arena;
    const sumac_text *cell = type_is_text(node->type) ? &node->text : nullptr;
    const int64_t *word = !cell || node->use == USE_ORDERING ? &node->word : nullptr;
    eval->caches[node->id].computed =
        (cached_result){scope->id, gather_cells(cell, zero_indexes, scope->rows.count, arena),
                        gather_words(word, zero_indexes, scope->rows.count, arena)};
}

sumac_vector evaluator_compute_vector(sumac_evaluator *eval, sumac_expr expr, sumac_selection rows)
{
    const sumac_expr_node *node = expr_pool_get_node(eval->exprs, expr);
    const sumac_scope *scope = get_or_create_scope(eval, rows);
    const cached_result *broadcast = &eval->caches[expr].computed;
    if (node->is_constant && broadcast->scope_id != scope->id)
        broadcast_constant(eval, node, scope);
    sumac_values values =
        node->is_constant ? values_from_cached_result(*broadcast) : scope_eval_expr(eval, scope, expr);
    return (sumac_vector){.type = node->type, .cells = values.cells, .words = values.words};
}

sumac_selection evaluator_filter_rows(sumac_evaluator *eval, sumac_expr condition, sumac_selection rows)
{
    const sumac_scope *scope = get_or_create_scope(eval, rows);
    for (const scope_entry *entry = eval->scopes; entry; entry = entry->next)
        if (entry->scope.parent == scope && entry->condition == condition)
            return entry->scope.rows;

    sumac_values results = scope_eval_filter(eval, scope, condition);
    uint16_t *indexes = arena_alloc(&eval->scratch.arena, rows.count * sizeof *indexes);
    size_t count = 0;
    for (size_t i = 0; i < rows.count; i++) {
        indexes[count] = (uint16_t)i;
        count += values_get_word(results, i) == 1;
    }
    return register_scope(eval, create_child_scope(eval, scope, indexes, count, &eval->scratch), condition)
        ->rows;
}

const bool *evaluator_get_bad_rows(const sumac_evaluator *eval)
{
    return eval->is_bad;
}

static void record_row_error(sumac_evaluator *eval, size_t row, row_error error)
{
    if (!eval->row_errors)
        eval->row_errors = MEM_ARRAY(row_error, BATCH_ROWS);
    if (!eval->is_bad)
        eval->is_bad = ARENA_ARRAY(&eval->scratch.arena, bool, BATCH_ROWS);
    if (eval->is_bad[row])
        return;
    eval->is_bad[row] = true;
    error.value = arena_printf(&eval->scratch.arena, "%.*s", TEXT_ARG(error.value));
    eval->row_errors[row] = error;
}

void evaluator_reject_row(sumac_evaluator *eval, sumac_expr expr, size_t row, sumac_text cell,
                          const char *message, const char *hint)
{
    record_row_error(eval, row, (row_error){SUMAC_EDATA, expr, cell, message, hint});
}

void call_fail_limit(const sumac_call *call, size_t i, sumac_text value, const char *message,
                     const char *hint)
{
    sumac_evaluator *eval = call->eval;
    size_t row = selection_get_row(call->scope->rows, i);
    if (!eval->is_bad || !eval->is_bad[row]) /* a limit error in an already bad row does not abort the job */
        eval->first_limit_row = MIN(eval->first_limit_row, row);
    record_row_error(eval, row, (row_error){SUMAC_ELIMIT, call->node->id, value, message, hint});
}

bool call_has_limit_error(const sumac_call *call, size_t i)
{
    return selection_get_row(call->scope->rows, i) >= call->eval->first_limit_row;
}

/* Returns the first column that `node` reads, or NULL. */
static const sumac_expr_node *find_first_column(const sumac_expr_pool *exprs, const sumac_expr_node *node)
{
    for (size_t i = 0; i < node->arg_count; i++) {
        const sumac_expr_node *arg = expr_pool_get_node(exprs, node->args[i]);
        if (!arg->is_constant)
            return find_first_column(exprs, arg);
    }
    return node->kind == EXPR_NODE_COLUMN ? node : nullptr;
}

void evaluator_get_row_error(const sumac_evaluator *eval, size_t row, sumac_error *err)
{
    const row_error *error = &eval->row_errors[row];
    const sumac_expr_node *node = expr_pool_get_node(eval->exprs, error->expr);
    if (node_is_rank_check(node))
        node = expr_pool_get_node(eval->exprs, node->args[0]);
    const sumac_expr_node *column = find_first_column(eval->exprs, node);
    sumac_fail(err, error->code, error->hint, "\"%s\" %s", error->value.data, error->message);
    if (!column)
        return;
    const sumac_text *row_names = eval->columns[column->column_index].row_names;
    sumac_text name = row_names ? row_names[row] : column->text;
    sumac_add_context(err, "%scolumn \"%.*s\"", column == node ? "" : "in an expression on ", TEXT_ARG(name));
}

const sumac_column *call_get_column(const sumac_call *call, const sumac_expr_node *column)
{
    return &call->eval->columns[column->column_index];
}
