/*
 * The expression pool. A node's packed form is also its interning key, so one encoding serves both
 * deduplication and serialization.
 */
#include "common/base/digest.h"
#include "common/base/hash_map.h"
#include "common/base/memory.h"
#include "common/expr/convert.h"
#include "common/expr/evaluator.h"
#include "common/expr/function.h"

#include "common/expr/node_hints.h"

/*
 * Evaluation recurses once per nesting level. Only a long chain such as a + b + c + ... approaches MAX_DEPTH.
 */
constexpr int MAX_DEPTH = 4096;

typedef struct {
    void *object;
    void (*release)(void *);
} cleanup_entry;

struct sumac_expr_pool {
    const sumac_time_rules *rules;
    sumac_arena arena;
    sumac_expr_node **nodes;
    size_t count, capacity;
    sumac_hash_map node_ids; /* keyed by the packed node */
    cleanup_entry *cleanups;
    size_t cleanup_count;
    sumac_buffer key_buffer;
    sumac_evaluator *constant_evaluator; /* used for constant folding */
};

sumac_expr_pool *expr_pool_new(const sumac_time_rules *rules)
{
    sumac_expr_pool *exprs = MEM_NEW(sumac_expr_pool);
    exprs->rules = rules;
    return exprs;
}

void expr_pool_destroy(sumac_expr_pool **exprs)
{
    sumac_expr_pool *pool = *exprs;
    if (!pool)
        return;
    for (size_t i = 0; i < pool->cleanup_count; i++)
        pool->cleanups[i].release(pool->cleanups[i].object);
    evaluator_destroy(&pool->constant_evaluator);
    buffer_free(&pool->key_buffer);
    arena_free(&pool->arena);
    free(pool->nodes);
    free(pool);
    *exprs = nullptr;
}

const sumac_expr_node *expr_pool_get_node(const sumac_expr_pool *exprs, sumac_expr expr)
{
    return exprs->nodes[expr];
}

const sumac_time_rules *expr_pool_get_time_rules(const sumac_expr_pool *exprs)
{
    return exprs->rules;
}

sumac_arena *expr_pool_get_arena(sumac_expr_pool *exprs)
{
    return &exprs->arena;
}

void expr_pool_register_cleanup(sumac_expr_pool *exprs, void *object, void (*release)(void *))
{
    *ARENA_PUSH(&exprs->arena, exprs->cleanups, exprs->cleanup_count) = (cleanup_entry){object, release};
}

void expr_pool_cache_conversion(sumac_expr_pool *exprs, sumac_expr expr, sumac_use use, sumac_expr converted)
{
    exprs->nodes[expr]->converted[use] = converted;
}

sumac_type expr_pool_get_type(const sumac_expr_pool *exprs, sumac_expr expr)
{
    return exprs->nodes[expr]->type;
}

size_t expr_pool_get_count(const sumac_expr_pool *exprs)
{
    return exprs->count;
}

size_t expr_pool_get_memory_usage(const sumac_expr_pool *exprs)
{
    return exprs->arena.total_bytes;
}

bool expr_pool_get_constant(const sumac_expr_pool *exprs, sumac_expr expr, sumac_vector *value)
{
    const sumac_expr_node *node = exprs->nodes[expr];
    if (node->is_constant)
        *value = (sumac_vector){.type = node->type, .cells = &node->text, .words = &node->word};
    return node->is_constant;
}

static void pack_node(const sumac_expr_node *node, sumac_buffer *out)
{
    pack_varint(out, node->kind);
    switch (node->kind) {
    case EXPR_NODE_COLUMN:
        pack_varint(out, node->column_index);
        pack_varint(out, node->use);
        pack_varint(out, node->is_lenient);
        break;
    case EXPR_NODE_LITERAL:
        pack_varint(out, node->type);
        pack_number(out, node->type == TYPE_NUMBER || node->type == TYPE_CELL ? node->word : WORD_NULL);
        pack_varint(out, node->type == TYPE_BOOL && node->word != WORD_NULL ? (uint64_t)node->word + 1 : 0);
        pack_text(out, node->text);
        break;
    case EXPR_NODE_CALL:
        pack_text(out, text_from_string(node->function->names[0]));
        pack_varint(out, node->arg_count);
        for (size_t i = 0; i < node->arg_count; i++)
            pack_varint(out, node->args[i]);
        break;
    }
}

/* A long node is indexed by its digest, so that the index holds no copy of it. */
static sumac_text make_index_key(sumac_text packed, sumac_digest *digest)
{
    if (packed.len < KIB)
        return packed;
    *digest = digest_from_text(packed, 0);
    return HASH_MAP_KEY(*digest);
}

/*
 * Returns the id of a node equal to `candidate`, or EXPR_NONE. Leaves the packed form in exprs->key_buffer.
 */
static sumac_expr find_equal_node(sumac_expr_pool *exprs, const sumac_expr_node *candidate)
{
    exprs->key_buffer.len = 0;
    pack_node(candidate, &exprs->key_buffer);
    size_t id = hash_map_find(&exprs->node_ids,
                              make_index_key(buffer_get_text(&exprs->key_buffer), &(sumac_digest){}));
    return id == HASH_MAP_NOT_FOUND ? EXPR_NONE : (sumac_expr)id;
}

/* Must be called directly after find_equal_node. Lookups find the new node only after insert_into_index. */
static sumac_expr_node *append_node(sumac_expr_pool *exprs, const sumac_expr_node *candidate)
{
    sumac_expr_node *node = arena_alloc(&exprs->arena, sizeof *node);
    *node = *candidate;
    node->id = (sumac_expr)exprs->count;
    node->packed = arena_copy(&exprs->arena, buffer_get_text(&exprs->key_buffer));
    /* The packed form of a literal ends with its text. */
    node->text = node->kind == EXPR_NODE_LITERAL && node->text.len && node->packed.data
                     ? text_skip(node->packed, node->packed.len - node->text.len)
                     : arena_copy(&exprs->arena, candidate->text);
    memset(node->converted, 0xff, sizeof node->converted);
    MEM_RESERVE(exprs->nodes, exprs->capacity, exprs->count + 1);
    exprs->nodes[exprs->count++] = node;
    return node;
}

static sumac_expr insert_into_index(sumac_expr_pool *exprs, const sumac_expr_node *node)
{
    hash_map_insert(&exprs->node_ids, &exprs->arena, make_index_key(node->packed, &(sumac_digest){}),
                    node->id);
    return node->id;
}

static sumac_expr intern_node(sumac_expr_pool *exprs, const sumac_expr_node *candidate)
{
    sumac_expr existing = find_equal_node(exprs, candidate);
    if (existing != EXPR_NONE)
        return existing;
    sumac_expr_node *node = append_node(exprs, candidate);
    node->hints = expr_infer_hints(exprs, node);
    return insert_into_index(exprs, node);
}

static sumac_expr intern_column(sumac_expr_pool *exprs, sumac_expr_node candidate)
{
    candidate.kind = EXPR_NODE_COLUMN;
    candidate.type = candidate.use >= USE_TEXT ? type_from_use(candidate.use) : candidate.column_type;
    return intern_node(exprs, &candidate);
}

sumac_expr expr_pool_add_column(sumac_expr_pool *exprs, uint32_t index, sumac_type type, sumac_text name,
                                sumac_type_hints hints)
{
    return intern_column(
        exprs,
        (sumac_expr_node){.column_index = index, .column_type = type, .column_hints = hints, .text = name});
}

sumac_expr expr_pool_add_column_use(sumac_expr_pool *exprs, const sumac_expr_node *column, sumac_use use,
                                    bool is_lenient)
{
    sumac_expr_node candidate = *column;
    candidate.use = use;
    candidate.is_lenient = is_lenient;
    return intern_column(exprs, candidate);
}

static sumac_expr intern_literal(sumac_expr_pool *exprs, sumac_type type, int64_t word, sumac_text text)
{
    sumac_use use = type == TYPE_CELL ? USE_ORDERING : USE_RAW;
    sumac_expr_node candidate = {
        .kind = EXPR_NODE_LITERAL, .type = type, .use = use, .is_constant = true, .word = word, .text = text};
    return intern_node(exprs, &candidate);
}

sumac_expr expr_pool_add_typed_null(sumac_expr_pool *exprs, sumac_type type)
{
    return intern_literal(exprs, type, WORD_NULL, TEXT_NULL);
}

sumac_expr expr_pool_add_ranked_cell(sumac_expr_pool *exprs, sumac_text cell, sumac_number rank)
{
    return intern_literal(exprs, TYPE_CELL, number_copy(rank, &exprs->arena), cell);
}

sumac_expr expr_pool_add_null(sumac_expr_pool *exprs)
{
    return expr_pool_add_typed_null(exprs, TYPE_TEXT);
}

sumac_expr expr_pool_add_bool(sumac_expr_pool *exprs, bool value)
{
    return intern_literal(exprs, TYPE_BOOL, value, TEXT_NULL);
}

sumac_expr expr_pool_add_number(sumac_expr_pool *exprs, sumac_number value)
{
    return intern_literal(exprs, TYPE_NUMBER, number_copy(value, &exprs->arena), TEXT_NULL);
}

sumac_expr expr_pool_add_string(sumac_expr_pool *exprs, sumac_text value)
{
    return intern_literal(exprs, TYPE_TEXT, WORD_NULL, value);
}

/*
 * Evaluates a constant call. The node retains its arguments, so the parts of a constant interval remain
 * accessible.
 */
[[nodiscard]] static bool fold_constant(sumac_expr_pool *exprs, sumac_expr_node *call, sumac_error *err)
{
    if (!exprs->constant_evaluator)
        exprs->constant_evaluator = evaluator_new(exprs, false);
    evaluator_begin_batch(exprs->constant_evaluator, nullptr);
    sumac_vector value =
        evaluator_compute_vector(exprs->constant_evaluator, call->id, (sumac_selection){.count = 1});
    if (evaluator_get_bad_rows(exprs->constant_evaluator)) {
        evaluator_get_row_error(exprs->constant_evaluator, 0, err);
        err->code = err->code == SUMAC_EDATA ? SUMAC_EUSAGE : err->code;
        return false;
    }
    if (type_is_text(call->type))
        call->text = arena_copy(&exprs->arena, value.cells[0]);
    else
        call->word = call->type == TYPE_NUMBER ? number_copy(value.words[0], &exprs->arena) : value.words[0];
    call->is_constant = true;
    return true;
}

[[nodiscard]] static bool finalize_call(sumac_expr_pool *exprs, sumac_expr_node *call, sumac_error *err)
{
    bool is_constant = true;
    for (size_t i = 0; i < call->arg_count; i++) {
        const sumac_expr_node *arg = exprs->nodes[call->args[i]];
        is_constant &= arg->is_constant;
        call->depth = MAX(call->depth, arg->depth + 1);
    }
    if (call->depth > MAX_DEPTH)
        return sumac_fail(err, SUMAC_ELIMIT, "Group its terms with parentheses.",
                          "an expression is nested more than %d operations deep", MAX_DEPTH);
    if (!function_check_call(exprs, call, err))
        return false;
    call->hints = expr_infer_hints(exprs, call);
    if (call->function->prepare && !call->function->prepare(exprs, call, err))
        return false;
    return !is_constant || fold_constant(exprs, call, err);
}

sumac_expr expr_pool_add_bound_call(sumac_expr_pool *exprs, const sumac_function *function,
                                    const sumac_expr *args, size_t count, sumac_error *err)
{
    sumac_expr_node candidate = {.kind = EXPR_NODE_CALL,
                                 .word = WORD_NULL,
                                 .text = TEXT_NULL,
                                 .function = function,
                                 .args = args,
                                 .arg_count = count};
    sumac_expr existing = find_equal_node(exprs, &candidate);
    if (existing != EXPR_NONE)
        return existing;

    sumac_expr_node *call = append_node(exprs, &candidate);
    if (count)
        call->args = memcpy(arena_alloc(&exprs->arena, count * sizeof *args), args, count * sizeof *args);
    if (finalize_call(exprs, call, err))
        return insert_into_index(exprs, call);
    exprs->count--;
    return EXPR_NONE;
}

static void collect_uses(const sumac_expr_pool *exprs, sumac_expr expr, uint8_t *uses, uint8_t *visited)
{
    const sumac_expr_node *node = exprs->nodes[expr];
    if (node->kind == EXPR_NODE_COLUMN)
        uses[node->column_index] |= (uint8_t)(1U << node->use);
    if (!visited || (visited[expr / 8] >> expr % 8 & 1))
        return;
    visited[expr / 8] |= (uint8_t)(1U << expr % 8);
    for (size_t i = 0; i < node->arg_count; i++)
        collect_uses(exprs, node->args[i], uses, visited);
}

void expr_pool_collect_uses(const sumac_expr_pool *exprs, sumac_expr expr, uint8_t *uses)
{
    uint8_t *visited = exprs->nodes[expr]->arg_count ? MEM_ARRAY(uint8_t, expr / 8 + 1) : nullptr;
    collect_uses(exprs, expr, uses, visited);
    free(visited);
}

sumac_type_hints expr_pool_get_hints(const sumac_expr_pool *exprs, sumac_expr expr)
{
    return exprs->nodes[expr]->hints;
}

void expr_pool_pack(const sumac_expr_pool *exprs, sumac_buffer *out)
{
    for (size_t i = 0; i < exprs->count; i++) {
        const sumac_expr_node *node = exprs->nodes[i];
        buffer_append_text(out, node->packed);
        if (node->kind != EXPR_NODE_COLUMN)
            continue;
        pack_text(out, node->text);
        pack_type_hints(out, &node->column_hints);
    }
}

/* The unpack functions below return EXPR_NONE for malformed input. */

static sumac_expr unpack_column(sumac_expr_pool *exprs, sumac_cursor *in, const sumac_type *types,
                                size_t column_count)
{
    uint64_t column_index = unpack_varint(in);
    uint64_t use = unpack_varint(in);
    bool is_lenient = unpack_varint(in) != 0;
    sumac_text name = unpack_text(in);
    sumac_type_hints hints = unpack_type_hints(in);
    if (column_index >= column_count || use >= USE_COUNT ||
        (use != USE_RAW && !type_is_text(types[column_index])))
        return EXPR_NONE;
    return intern_column(exprs, (sumac_expr_node){.column_index = (uint32_t)column_index,
                                                  .column_type = types[column_index],
                                                  .column_hints = hints,
                                                  .use = (sumac_use)use,
                                                  .is_lenient = is_lenient,
                                                  .text = name});
}

static sumac_expr unpack_literal(sumac_expr_pool *exprs, sumac_cursor *in)
{
    uint64_t type = unpack_varint(in);
    sumac_number number = unpack_number(in, &exprs->arena);
    uint64_t bool_code = unpack_varint(in);
    sumac_text text = unpack_text(in);
    if (type == TYPE_TEXT)
        return expr_pool_add_string(exprs, text);
    if (type == TYPE_NUMBER)
        return expr_pool_add_number(exprs, number);
    if (type == TYPE_CELL && !text_is_null(text))
        return expr_pool_add_ranked_cell(exprs, text, number);
    if (type == TYPE_BOOL && bool_code)
        return expr_pool_add_bool(exprs, bool_code > 1);
    return type <= TYPE_BOOL ? expr_pool_add_typed_null(exprs, (sumac_type)type) : EXPR_NONE;
}

static sumac_expr unpack_call(sumac_expr_pool *exprs, sumac_cursor *in)
{
    const sumac_function *function = function_find(unpack_text(in));
    uint64_t count = unpack_varint(in);
    if (!function || !function->eval || count > cursor_get_remaining(in))
        return EXPR_NONE;
    sumac_expr *args = ARENA_ARRAY(&exprs->arena, sumac_expr, count);
    for (size_t i = 0; i < count; i++) {
        uint64_t arg = unpack_varint(in);
        if (arg >= exprs->count)
            return EXPR_NONE;
        args[i] = (sumac_expr)arg;
    }
    sumac_error ignored;
    return expr_pool_add_bound_call(exprs, function, args, count, &ignored);
}

bool expr_pool_unpack(sumac_expr_pool *exprs, sumac_text bytes, const sumac_type *types, size_t column_count,
                      sumac_error *err)
{
    sumac_cursor in = cursor_from_text(bytes);
    for (size_t expected_id = 0; cursor_get_remaining(&in); expected_id++) {
        uint64_t kind = unpack_varint(&in);
        sumac_expr expr = kind == EXPR_NODE_COLUMN    ? unpack_column(exprs, &in, types, column_count)
                          : kind == EXPR_NODE_LITERAL ? unpack_literal(exprs, &in)
                          : kind == EXPR_NODE_CALL    ? unpack_call(exprs, &in)
                                                      : EXPR_NONE;
        if (in.has_error || expr != expected_id)
            return sumac_fail(err, SUMAC_EDATA, "Run the same version of sumac on every host.",
                              "expression %zu of the plan is malformed", expected_id);
    }
    return true;
}
