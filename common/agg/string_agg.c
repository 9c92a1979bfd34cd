/* string_agg and list. Each item is a sort key, which ends with the row's position, followed by the text. */
#include "common/agg/function.h"
#include "common/agg/value_list.h"
#include "common/base/memory.h"
#include "common/batch/escape.h"

#include <endian.h>

/* Adds the non-NULL `cells`, one for each state. */
static void add_items(const sumac_agg_states *states, const sumac_agg_rows *rows, const sumac_text *cells)
{
    const sumac_aggregate *call = states->call;
    sumac_buffer key = {}, item = {};
    for (size_t i = 0; i < states->count; i++) {
        if (text_is_null(cells[i]))
            continue;
        key.len = item.len = 0;
        for (size_t term_index = 0; term_index < call->order_count; term_index++)
            sort_key_append(&rows->args[1 + term_index], i, call->directions[term_index], states->rules,
                            &key);
        pack_word(&key, htobe64(rows->positions[i]));
        pack_text(&item, buffer_get_text(&key));
        pack_text(&item, cells[i]);
        memcpy(value_list_alloc_item(agg_get_state(states, i), item.len, states->heap, states->list_context),
               item.data, item.len);
    }
    buffer_free(&key);
    buffer_free(&item);
}

static void string_agg_update(const sumac_agg_states *states, const sumac_agg_rows *rows)
{
    add_items(states, rows, rows->args[0].cells);
}

/* Appends the value at `row` as JSON. The planner converts the cells of a text column to TYPE_TEXT. */
static void append_json_value(const sumac_agg_states *states, const sumac_vector *values, size_t row,
                              sumac_buffer *out)
{
    if (vector_is_null(values, row)) {
        buffer_append_text(out, TEXT("null"));
        return;
    }
    bool is_bare = values->type == TYPE_NUMBER || values->type == TYPE_BOOL ||
                   (values->type == TYPE_CELL && text_is_json_number(values->cells[row]));
    if (!is_bare)
        buffer_append_byte(out, '"');
    if (type_is_text(values->type))
        escape_json(out, values->cells[row]);
    else
        vector_format(values, row, &states->rules->zone, out);
    if (!is_bare)
        buffer_append_byte(out, '"');
}

static void list_update(const sumac_agg_states *states, const sumac_agg_rows *rows)
{
    sumac_text cells[BATCH_ROWS];
    sumac_buffer json = {};
    for (size_t i = 0; i < states->count; i++) {
        size_t start = json.len;
        append_json_value(states, rows->args, i, &json);
        cells[i].len = json.len - start;
    }
    for (size_t i = 0, start = 0; i < states->count; start += cells[i++].len)
        cells[i].data = json.data + start;
    add_items(states, rows, cells);
    buffer_free(&json);
}

/* Rebases the position at the end of each key in `items`, which are writable. */
static void rebase_items(const sumac_agg_states *states, sumac_text items)
{
    for (sumac_cursor in = cursor_from_text(items); cursor_get_remaining(&in); unpack_text(&in)) {
        sumac_text key = unpack_text(&in);
        if (key.len >= sizeof(uint64_t)) {
            char *position = (char *)key.data + key.len - sizeof(uint64_t);
            store_u64(position, htobe64(agg_rebase_position(states, be64toh(load_u64(position)))));
        }
    }
}

static void merge_items(const sumac_agg_states *states, sumac_cursor *in)
{
    if (states->position_offset == 0 || in->has_error) {
        value_list_merge_states(states, in);
        return;
    }
    sumac_arena scratch = {};
    sumac_text copy = arena_copy(&scratch, text_from_range(in->position, in->end));
    sumac_cursor lists = cursor_from_text(copy);
    for (size_t i = 0; i < states->count; i++)
        rebase_items(states, value_list_unpack_resident_items(&lists));
    sumac_cursor rebased = cursor_from_text(copy);
    value_list_merge_states(states, &rebased);
    unpack_bytes(in, copy.len - cursor_get_remaining(&rebased));
    if (lists.has_error || rebased.has_error)
        cursor_set_error(in);
    arena_free(&scratch);
}

typedef struct {
    sumac_text key, text;
} string_item;

typedef struct {
    string_item *items;
    size_t count, capacity;
    size_t text_bytes; /* total length of the items' texts */
    sumac_arena arena;
} item_array;

static void load_items(void *context, sumac_cursor *run)
{
    item_array *array = context;
    sumac_cursor copy = cursor_from_text(arena_copy(&array->arena, text_from_range(run->position, run->end)));
    while (cursor_get_remaining(&copy)) {
        MEM_RESERVE(array->items, array->capacity, array->count + 1);
        string_item *item = &array->items[array->count++];
        item->key = unpack_text(&copy);
        item->text = unpack_text(&copy);
        array->text_bytes += item->text.len;
    }
    run->has_error = copy.has_error;
}

static int compare_items(const void *a, const void *b)
{
    return text_compare(((const string_item *)a)->key, ((const string_item *)b)->key);
}

static sumac_text join_items(const item_array *array, sumac_text separator, size_t len, sumac_arena *arena)
{
    qsort(array->items, array->count, sizeof *array->items, compare_items);
    char *joined = arena_alloc(arena, len), *dest = joined;
    for (size_t i = 0; i < array->count; i++) {
        if (i > 0)
            dest = copy_padded(dest, separator);
        dest = copy_padded(dest, array->items[i].text);
    }
    return (sumac_text){joined, len};
}

static bool fail_result_too_large(const sumac_aggregate *call, sumac_error *err)
{
    return sumac_fail(err, SUMAC_ELIMIT, "Raise --memory, or add group keys to make the groups smaller.",
                      "a result of %s is too large for the memory budget", call->function->name);
}

[[nodiscard]] static bool finalize_group(const sumac_agg_states *states, size_t index, item_array *array,
                                         sumac_agg_results *out, sumac_error *err)
{
    const sumac_value_list *values = agg_get_state(states, index);
    out->cells[index] = TEXT_NULL;
    array->count = array->text_bytes = 0;
    arena_reset(&array->arena);
    if (value_list_get_size(values) > out->max_cell_bytes)
        return fail_result_too_large(states->call, err);
    if (!value_list_visit_runs(values, states->list_context, load_items, array, err))
        return false;
    if (array->count == 0)
        return true;
    size_t len = array->text_bytes + (array->count - 1) * states->call->parameter.len;
    if (len > out->max_cell_bytes)
        return fail_result_too_large(states->call, err);
    out->cells[index] = join_items(array, states->call->parameter, len, out->arena);
    return true;
}

[[nodiscard]] static bool string_agg_finalize(const sumac_agg_states *states, sumac_agg_results *out,
                                              sumac_error *err)
{
    item_array array = {};
    bool ok = true;
    for (size_t i = 0; ok && i < states->count; i++)
        ok = finalize_group(states, i, &array, out, err);
    free(array.items);
    arena_free(&array.arena);
    return ok;
}

[[nodiscard]] static bool list_finalize(const sumac_agg_states *states, sumac_agg_results *out,
                                        sumac_error *err)
{
    if (!string_agg_finalize(states, out, err))
        return false;
    for (sumac_text *cell = out->cells; cell < out->cells + states->count; cell++) {
        if (text_is_null(*cell))
            continue;
        char *array = arena_alloc(out->arena, cell->len + 2);
        array[0] = '[';
        *copy_padded(array + 1, *cell) = ']';
        *cell = (sumac_text){array, cell->len + 2};
    }
    return true;
}

static const sumac_agg_ops list_ops = {list_update, value_list_pack_states, merge_items,
                                       sizeof(sumac_value_list)};
static const sumac_agg_ops string_agg_ops = {string_agg_update, value_list_pack_states, merge_items,
                                             sizeof(sumac_value_list)};

/* clang-format off */
const sumac_agg_function string_agg_aggregates[] = {
    {.name = "string_agg", .arg_count = 1, .uses = {USE_TEXT}, .parameter = AGG_SEPARATOR, .default_parameter = ",",
     .result = AGG_RETURNS_TEXT, .flags = AGG_NEEDS_POSITIONS | AGG_ACCEPTS_DISTINCT | AGG_ACCEPTS_ORDER,
     .ops = &string_agg_ops, .finalize = string_agg_finalize},
    {.name = "list", .arg_count = 1, .uses = {USE_VALUE}, .default_parameter = ",",
     .result = AGG_RETURNS_JSON, .flags = AGG_NEEDS_POSITIONS | AGG_ACCEPTS_DISTINCT | AGG_ACCEPTS_ORDER,
     .ops = &list_ops, .finalize = list_finalize},
    {},
};
/* clang-format on */
