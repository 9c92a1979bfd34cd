/*
 * The IN operator. Constant items are stored in one hash set per type. Every other item becomes an equality
 * comparison.
 */
#include "common/expr/membership.h"

#include "common/expr/bind.h"
#include "common/expr/coercion.h"
#include "common/expr/kernel.h"
#include "common/expr/padded_text.h"

#include <xxhash.h>

/* An entry is a word, or a string with its hash in `word`. Both fields are NULL in an empty slot. */
typedef struct {
    int64_t word;
    sumac_text text;
} set_entry;

typedef struct {
    set_entry *slots; /* load factor at most 1/4; at least 256 slots, so short lists rarely collide */
    unsigned shift;
    size_t mask;
} constant_set;

static inline set_entry entry_from_text(sumac_text text)
{
    uint64_t hash = text.len <= 8 ? load_prefix_u64(text.data, text.len) : XXH3_64bits(text.data, text.len);
    return (set_entry){(int64_t)hash, text};
}

/* Reduces a number first, so that equal narrow numbers have the same word. */
static inline set_entry entry_from_word(int64_t word, sumac_type type, sumac_arena *arena)
{
    bool has_decimals = type == TYPE_NUMBER && number_get_tag(word) != 0;
    return (set_entry){has_decimals ? number_normalize(word, arena) : word, TEXT_NULL};
}

static inline bool is_empty_slot(const set_entry *slot)
{
    return slot->word == WORD_NULL && text_is_null(slot->text);
}

ALWAYS_INLINE set_entry *find_slot(constant_set set, set_entry key, bool is_text)
{
    for (size_t slot_index = hash_fibonacci((uint64_t)key.word) >> set.shift;; slot_index++) {
        set_entry *slot = &set.slots[slot_index & set.mask];
        bool is_same = (slot->word == key.word) & (!is_text || padded_text_equals(slot->text, key.text));
        if (is_same | is_empty_slot(slot))
            return slot;
    }
}

[[nodiscard]] static bool prepare_set(sumac_expr_pool *exprs, sumac_expr_node *node, sumac_error *err)
{
    sumac_arena *arena = expr_pool_get_arena(exprs);
    unsigned capacity_bits = 8;
    while ((size_t)1 << capacity_bits < node->arg_count * 4)
        capacity_bits++;
    constant_set *set = ARENA_NEW(arena, constant_set);
    *set = (constant_set){ARENA_ARRAY(arena, set_entry, (size_t)1 << capacity_bits), 64 - capacity_bits,
                          ((size_t)1 << capacity_bits) - 1};
    for (size_t i = 0; i <= set->mask; i++)
        set->slots[i] = (set_entry){WORD_NULL, TEXT_NULL};

    for (size_t i = 1; i < node->arg_count; i++) {
        const sumac_expr_node *item = expr_pool_get_node(exprs, node->args[i]);
        if (node_is_null(item))
            return sumac_fail(err, SUMAC_EUSAGE, nullptr, "the constant set of IN cannot contain NULL");
        bool is_text = type_is_text(item->type);
        set_entry entry =
            is_text ? entry_from_text(item->text) : entry_from_word(item->word, item->type, arena);
        *find_slot(*set, entry, is_text) = entry;
    }
    node->prepared = set;
    return true;
}

static void eval_in_set(const sumac_call *call)
{
    constant_set set = *(const constant_set *)call->node->prepared;
    sumac_type type = call_get_arg_node(call, 0)->type;
    sumac_values values = scope_eval_expr(call->eval, call->scope, call->node->args[0]);
    int64_t *results = call->words;
    size_t count = call->count;
    for (size_t i = 0; type_is_text(type) && i < count; i++) {
        sumac_text cell = values.cells[i];
        results[i] =
            text_is_null(cell) ? WORD_NULL : !is_empty_slot(find_slot(set, entry_from_text(cell), true));
    }
    for (size_t i = 0; !type_is_text(type) && i < count; i++) {
        int64_t word = values.words[i];
        results[i] = word == WORD_NULL
                         ? word
                         : !is_empty_slot(find_slot(set, entry_from_word(word, type, call->arena), false));
    }
}

/* The tested value, followed by the items that are compared with it in the same type. */
typedef struct {
    sumac_expr *args;
    size_t count;
} item_group;

typedef struct {
    sumac_arena arena;
    item_group groups[TYPE_BOOL + 1];
    item_group terms;
} classified_items;

static bool append_to_group(classified_items *classified, item_group *group, sumac_expr expr)
{
    *ARENA_PUSH(&classified->arena, group->args, group->count) = expr;
    return expr != EXPR_NONE;
}

sumac_expr bind_list_item(sumac_expr_binder *binder, sumac_expr value, sumac_expr item)
{
    sumac_type type;
    sumac_expr operands[] = {value, item};
    return binder_coerce_operands(binder, operands, true) &&
                   binder_find_common_type(binder, operands, 2, &type)
               ? bind_as_type(binder, operands[1], type)
               : EXPR_NONE;
}

static bool classify_item(sumac_expr_binder *binder, classified_items *classified, sumac_expr value,
                          sumac_expr item)
{
    sumac_expr converted = bind_list_item(binder, value, item);
    if (converted == EXPR_NONE)
        return false;
    const sumac_expr_node *node = binder_get_node(binder, converted);
    sumac_type type = node->type;
    if (!node->is_constant || node_is_null(node) || type == TYPE_CELL ||
        (type == TYPE_NUMBER && !number_is_narrow(node->word)))
        return append_to_group(classified, &classified->terms, BIND(binder, "=", value, item));

    item_group *group = &classified->groups[type];
    return (group->count || append_to_group(classified, group, bind_as_type(binder, value, type))) &&
           append_to_group(classified, group, converted);
}

static sumac_expr bind_in(sumac_expr_binder *binder, const sumac_function *function, const sumac_expr *args,
                          size_t count)
{
    (void)function;
    classified_items classified = {};
    bool is_bound = true;
    for (size_t i = 1; is_bound && i < count; i++)
        is_bound = classify_item(binder, &classified, args[0], args[i]);
    for (const item_group *group = classified.groups; is_bound && group <= &classified.groups[TYPE_BOOL];
         group++)
        if (group->count)
            is_bound = append_to_group(&classified, &classified.terms,
                                       bind_call(binder, "in set", group->args, group->count));

    sumac_expr call = !is_bound ? EXPR_NONE
                      : classified.terms.count == 1
                          ? classified.terms.args[0]
                          : bind_call(binder, "or", classified.terms.args, classified.terms.count);
    arena_free(&classified.arena);
    return call;
}

const sumac_function membership_functions[] = {
    {{"in"}, "vv*v", .bind = bind_in, .is_syntax = true},
    {{"in set"}, "a*A", TYPE_BOOL, eval_in_set, .prepare = prepare_set, .is_lazy = true},
    {.signature = nullptr},
};
