#include "worker/scan/item_counts.h"

#include "common/value/json.h"
#include "common/value/nested_hints.h"

/* Keys that carry data, such as IDs, would add paths without end. */
constexpr size_t MAX_PATHS = 256;
constexpr size_t MAX_PATH_BYTES = 128;
constexpr size_t MAX_VALUES_PER_PATH = 1024;

typedef struct sumac_path_counts {
    sumac_text path;
    sumac_column_counts counts;
    size_t value_count;
} sumac_path_counts;

static void count_value(sumac_item_counts *self, sumac_count_context *context, sumac_text value)
{
    sumac_text path = buffer_get_text(&self->path);
    size_t index = hash_map_find(&self->path_indexes, path);
    if (index == HASH_MAP_NOT_FOUND) {
        if (self->path_count == MAX_PATHS)
            return;
        index = hash_map_insert(&self->path_indexes, &self->arena, path, self->path_count);
        ARENA_PUSH(&self->arena, self->paths, self->path_count)->path = arena_copy(&self->arena, path);
    }
    if (self->paths[index].value_count++ >= MAX_VALUES_PER_PATH)
        return;
    sumac_text cell = json_value_to_cell(value, &context->scratch);
    context->json_records = value;
    column_counts_add_cells(&self->paths[index].counts, context, &cell, 1);
}

/* Counts the values inside `container`. The paths of an item's fields continue from the first `prefix_len`
 * bytes. */
static void count_contents(sumac_item_counts *self, sumac_count_context *context, sumac_text container,
                           size_t prefix_len)
{
    size_t path_len = self->path.len;
    sumac_text key, value;
    if (path_len > MAX_PATH_BYTES)
        return;
    for (sumac_json_iterator items = json_make_iterator(container, '['); json_next_item(&items, &value);) {
        self->path.len = prefix_len;
        while (self->path.len <= path_len)
            buffer_append_text(&self->path, ITEMS_PATH);
        count_value(self, context, value);
        count_contents(self, context, value, prefix_len);
    }
    for (sumac_json_iterator members = json_make_iterator(container, '{');
         json_next_member(&members, &key, &value);) {
        key = json_value_to_cell(key, &context->scratch);
        if (key.len > MAX_PATH_BYTES || memchr(key.data, '.', key.len) || memchr(key.data, '[', key.len))
            continue;
        self->path.len = prefix_len;
        buffer_append_byte(&self->path, '.');
        buffer_append_text(&self->path, key);
        count_value(self, context, value);
        count_contents(self, context, value, self->path.len);
    }
}

void item_counts_add_cells(sumac_item_counts *counts, const sumac_input_options *options,
                           const sumac_text *cells, size_t count)
{
    sumac_count_context context = {.options = options};
    for (size_t row = 0; row < count; row++) {
        counts->path.len = 0;
        if (cells[row].len && cells[row].data[0] == '[')
            count_contents(counts, &context, cells[row], 0);
    }
    arena_free(&context.scratch);
}

sumac_text item_counts_finish(sumac_item_counts *counts, const sumac_input_options *options,
                              sumac_arena *arena)
{
    sumac_buffer packed = {};
    for (size_t i = 0; i < counts->path_count; i++) {
        sumac_type_hints hints = column_counts_get_hints(&counts->paths[i].counts);
        hints.style_mask = style_to_bit(options->decimal_style);
        hints.ignores_date_format = !options->time_rules.date_format;
        nested_hints_append(&packed, counts->paths[i].path, &hints);
    }
    sumac_text copy = packed.len ? arena_copy(arena, buffer_get_text(&packed)) : TEXT("");
    buffer_free(&packed);
    buffer_free(&counts->path);
    arena_free(&counts->arena);
    return copy;
}
