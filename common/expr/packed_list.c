/*
 * A long IN list is one call for each type of item: `in packed list(value, chunk...)`. A chunk is a text
 * literal that holds packed keys, so an item takes little more than its own bytes, and 8 in the index.
 */
#include "common/base/memory.h"
#include "common/expr/bind.h"
#include "common/expr/kernel.h"
#include "common/expr/membership.h"

#include <pthread.h>
#include <xxhash.h>

/* A slot of the index holds a chunk's argument index above this many bits of an item's offset. */
constexpr unsigned OFFSET_BITS = 16;
constexpr size_t CHUNK_BYTES = (size_t)1 << OFFSET_BITS;
constexpr size_t MAX_CHUNKS = UINT32_MAX >> OFFSET_BITS;

typedef struct {
    sumac_text *chunks; /* by argument index */
    size_t chunk_end, slot_count;
    pthread_mutex_t lock;
    uint32_t *slots; /* 0 if empty. Built on first use, because the coordinator seldom evaluates the list */
} list_index;

/* Returns bytes that are the same for equal values. They are in `scratch` unless the value is a text. */
static sumac_text encode_key(sumac_type type, sumac_text cell, int64_t word, sumac_buffer *scratch,
                             sumac_arena *arena)
{
    if (type == TYPE_TEXT)
        return cell;
    bool is_number = type == TYPE_NUMBER || type == TYPE_CELL; /* a cell is compared by its rank */
    word = is_number ? number_normalize(word, arena) : word;
    scratch->len = 0;
    if (is_number && !number_is_narrow(word)) {
        pack_number(scratch, word);
        return buffer_get_text(scratch);
    }
    buffer_append(scratch, &word, sizeof word);
    return (sumac_text){scratch->data, sizeof word - (size_t)__builtin_clzll((uint64_t)word | 1) / 8};
}

static uint32_t *find_slot(const list_index *index, sumac_text key)
{
    size_t slot_index = (size_t)((sumac_u128)XXH3_64bits(key.data, key.len) * index->slot_count >> 64);
    for (uint32_t slot; (slot = index->slots[slot_index]);) {
        sumac_cursor in = cursor_from_text(text_skip(index->chunks[slot >> OFFSET_BITS], slot % CHUNK_BYTES));
        if (text_equal(unpack_text(&in), key))
            break;
        slot_index = slot_index + 1 < index->slot_count ? slot_index + 1 : 0;
    }
    return &index->slots[slot_index];
}

static void build_index(list_index *index)
{
    index->slots = MEM_ARRAY(uint32_t, index->slot_count);
    for (size_t i = 1; i < index->chunk_end; i++) {
        for (sumac_cursor in = cursor_from_text(index->chunks[i]); cursor_get_remaining(&in);) {
            size_t offset = index->chunks[i].len - cursor_get_remaining(&in);
            *find_slot(index, unpack_text(&in)) = (uint32_t)(i << OFFSET_BITS | offset);
        }
    }
}

static void release_index(void *index)
{
    free(((list_index *)index)->slots);
}

[[nodiscard]] static bool prepare_list(sumac_expr_pool *exprs, sumac_expr_node *node, sumac_error *err)
{
    sumac_arena *arena = expr_pool_get_arena(exprs);
    list_index *index = ARENA_NEW(arena, list_index);
    *index = (list_index){.chunks = ARENA_ARRAY(arena, sumac_text, node->arg_count),
                          .chunk_end = node->arg_count,
                          .slot_count = 1,
                          .lock = PTHREAD_MUTEX_INITIALIZER};
    bool is_valid = node->arg_count <= MAX_CHUNKS;
    for (size_t i = 1; is_valid && i < node->arg_count; i++) {
        index->chunks[i] = expr_pool_get_node(exprs, node->args[i])->text;
        for (sumac_cursor in = cursor_from_text(index->chunks[i]); is_valid && cursor_get_remaining(&in);
             index->slot_count += 2)
            is_valid = index->chunks[i].len - cursor_get_remaining(&in) < CHUNK_BYTES &&
                       !text_is_null(unpack_text(&in)) && !in.has_error;
    }
    expr_pool_register_cleanup(exprs, index, release_index);
    node->prepared = index;
    return is_valid || sumac_fail(err, SUMAC_ELIMIT, nullptr, "an IN list is malformed or larger than 4 GiB");
}

static void eval_in_list(const sumac_call *call)
{
    list_index *index = (list_index *)call->node->prepared;
    pthread_mutex_lock(&index->lock);
    if (!index->slots)
        build_index(index);
    pthread_mutex_unlock(&index->lock);
    sumac_type type = call_get_arg_node(call, 0)->type;
    sumac_values values = scope_eval_expr(call->eval, call->scope, call->node->args[0]);
    sumac_buffer scratch = {};
    for (size_t i = 0; i < call->count; i++) {
        sumac_text cell = type_is_text(type) ? values_get_cell(values, i) : TEXT_NULL;
        int64_t word = type == TYPE_TEXT ? WORD_NULL : values_get_word(values, i);
        if (text_is_null(cell) && word == WORD_NULL)
            call->words[i] = WORD_NULL;
        else
            call->words[i] = (type == TYPE_TEXT || word != WORD_NULL) &&
                             *find_slot(index, encode_key(type, cell, word, &scratch, call->arena));
    }
    buffer_free(&scratch);
}

const sumac_function packed_list_functions[] = {
    {{"in packed list"}, "r*T", TYPE_BOOL, eval_in_list, .prepare = prepare_list, .is_lazy = true},
    {.signature = nullptr},
};

/* The arguments of one call, and its unfinished chunk. */
typedef struct {
    sumac_expr *args;
    size_t arg_count;
    sumac_buffer chunk;
} list_call;

struct sumac_list_packer {
    sumac_expr_pool *exprs, *item_exprs;
    sumac_expr value;
    sumac_expr placeholder; /* a column of `item_exprs` with the type and hints of `value` */
    list_call calls[TYPE_BOOL + 1];
    bool has_null;
    sumac_buffer scratch;
    sumac_arena arena;
};

sumac_list_packer *list_packer_new(sumac_expr_pool *exprs, sumac_expr value)
{
    sumac_list_packer *packer = MEM_NEW(sumac_list_packer);
    *packer = (sumac_list_packer){.exprs = exprs, .value = value};
    return packer;
}

void list_packer_destroy(sumac_list_packer **packer)
{
    sumac_list_packer *self = *packer;
    for (size_t i = 0; i < countof(self->calls); i++)
        buffer_free(&self->calls[i].chunk);
    expr_pool_destroy(&self->item_exprs);
    buffer_free(&self->scratch);
    arena_free(&self->arena);
    free(self);
    *packer = nullptr;
}

sumac_expr_pool *list_packer_reset_item_pool(sumac_list_packer *packer)
{
    const sumac_expr_node *value = expr_pool_get_node(packer->exprs, packer->value);
    expr_pool_destroy(&packer->item_exprs);
    packer->item_exprs = expr_pool_new(expr_pool_get_time_rules(packer->exprs));
    packer->placeholder = expr_pool_add_column(packer->item_exprs, 0, value->type, TEXT(""), value->hints);
    return packer->item_exprs;
}

static void flush_chunk(sumac_list_packer *packer, list_call *call)
{
    if (call->arg_count == 0)
        *ARENA_PUSH(&packer->arena, call->args, call->arg_count) = packer->value;
    *ARENA_PUSH(&packer->arena, call->args, call->arg_count) =
        expr_pool_add_string(packer->exprs, buffer_get_text(&call->chunk));
    call->chunk.len = 0;
}

bool list_packer_add_item(sumac_list_packer *packer, sumac_expr item, sumac_error *err)
{
    sumac_expr converted =
        bind_list_item(&(sumac_expr_binder){packer->item_exprs, err}, packer->placeholder, item);
    if (converted == EXPR_NONE)
        return false;
    const sumac_expr_node *node = expr_pool_get_node(packer->item_exprs, converted);
    if (node_is_null(node))
        return packer->has_null = true;
    list_call *call = &packer->calls[node->type];
    if (call->chunk.len >= CHUNK_BYTES)
        flush_chunk(packer, call);
    pack_text(&call->chunk, encode_key(node->type, node->text, node->word, &packer->scratch,
                                       expr_pool_get_arena(packer->item_exprs)));
    return true;
}

bool list_packer_finish(sumac_list_packer *packer, sumac_expr *condition, sumac_error *err)
{
    sumac_expr_binder *binder = &(sumac_expr_binder){packer->exprs, err};
    for (sumac_type type = 0; type <= TYPE_BOOL; type++) {
        list_call *call = &packer->calls[type];
        if (call->chunk.len == 0)
            continue;
        flush_chunk(packer, call);
        call->args[0] = bind_for_use(binder, bind_as_type(binder, packer->value, type), USE_ORDERING);
        if (call->args[0] == EXPR_NONE)
            return false;
        *condition = BIND(
            binder, "or", *condition,
            expr_pool_add_bound_call(packer->exprs, packed_list_functions, call->args, call->arg_count, err));
    }
    if (packer->has_null)
        *condition = BIND(binder, "or", *condition, expr_pool_add_typed_null(packer->exprs, TYPE_BOOL));
    return *condition != EXPR_NONE;
}
