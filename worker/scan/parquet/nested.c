/*
 * Every leaf under a node has at least one entry for each value of the node. The entry's definition level
 * tells how many optional or repeated ancestors are present, and its repetition level tells which ancestor
 * starts a new item. So the first leaf decides the structure, and the others follow it.
 */
#include "worker/scan/parquet/nested.h"

#include "common/batch/escape.h"
#include "common/plan/input.h"

constexpr size_t BATCH_MAX_BYTES = 512 * MIB;

typedef struct {
    sumac_leaf_cursor *leaves;
    uint32_t first_leaf;
    sumac_buffer text;
    bool has_failed;
    sumac_error *err;
} json_assembler;

static void fail_levels(json_assembler *self)
{
    if (!self->has_failed)
        parquet_fail_damaged(self->err, "the levels of a nested column contradict its schema");
    self->has_failed = true;
}

/* Returns the cursor of leaf `leaf_index` at its next entry, or NULL at the chunk's end or after an error. */
static sumac_leaf_cursor *peek_leaf(json_assembler *self, size_t leaf_index)
{
    sumac_leaf_cursor *leaf = &self->leaves[leaf_index - self->first_leaf];
    if (UNLIKELY(leaf->index == leaf->count) && !self->has_failed) {
        arena_reset(&leaf->arena);
        leaf->index = 0;
        leaf->count = MIN(leaf->reader->unread_count, BATCH_ROWS);
        self->has_failed = leaf->count && !column_reader_read(leaf->reader, leaf->count, &leaf->levels,
                                                              &leaf->values, &leaf->arena, self->err);
    }
    return leaf->count && !self->has_failed ? leaf : nullptr;
}

static uint32_t peek_definition_level(json_assembler *self, const sumac_parquet_node *node)
{
    const sumac_leaf_cursor *leaf = peek_leaf(self, node->first_leaf);
    if (!leaf)
        fail_levels(self);
    return leaf ? leaf->levels.definitions[leaf->index] : 0;
}

static sumac_text consume_entry(json_assembler *self, size_t leaf_index)
{
    sumac_leaf_cursor *leaf = peek_leaf(self, leaf_index);
    if (!leaf)
        fail_levels(self);
    return leaf ? leaf->values.cells[leaf->index++] : TEXT_NULL;
}

/* Consumes the one entry that each leaf has for `node`, and returns true, if `node` is NULL or empty. */
static bool consume_if_absent(json_assembler *self, const sumac_parquet_node *node)
{
    if (peek_definition_level(self, node) >= node->definition_level)
        return false;
    for (size_t i = 0; i < node->leaf_count; i++)
        consume_entry(self, node->first_leaf + i);
    return true;
}

static bool has_next_item(json_assembler *self, const sumac_parquet_node *repeated)
{
    if (self->text.len > RECORD_MAX_BYTES && !self->has_failed)
        self->has_failed = !sumac_fail(self->err, SUMAC_ELIMIT, nullptr,
                                       "a list or map exceeds the limit of 64 MiB as JSON");
    const sumac_leaf_cursor *leaf = peek_leaf(self, repeated->first_leaf);
    return leaf && leaf->levels.repetitions[leaf->index] == repeated->repetition_level;
}

typedef void item_writer(json_assembler *self, const sumac_parquet_node *node);
static item_writer write_field, write_value;

static void write_items(json_assembler *self, const sumac_parquet_node *repeated, item_writer *write_item,
                        const char brackets[2])
{
    buffer_append_byte(&self->text, brackets[0]);
    if (!consume_if_absent(self, repeated)) {
        write_item(self, repeated);
        while (has_next_item(self, repeated)) {
            buffer_append_byte(&self->text, ',');
            write_item(self, repeated);
        }
    }
    buffer_append_byte(&self->text, brackets[1]);
}

static void write_only_child(json_assembler *self, const sumac_parquet_node *node)
{
    write_field(self, node + 1);
}

static void write_map_entry(json_assembler *self, const sumac_parquet_node *entry)
{
    size_t start = self->text.len;
    write_field(self, entry + 1);
    if (self->text.len == start || self->text.data[start] != '"') { /* a JSON key must be a string */
        sumac_buffer key = {};
        buffer_append(&key, self->text.data + start, self->text.len - start);
        self->text.len = start;
        buffer_append_byte(&self->text, '"');
        escape_json(&self->text, buffer_get_text(&key));
        buffer_append_byte(&self->text, '"');
        buffer_free(&key);
    }
    buffer_append_byte(&self->text, ':');
    write_field(self, parquet_get_next_sibling(entry + 1));
}

/* Returns true if `repeated` only wraps the element of `list`. Older writers make it the element itself. */
static bool is_element_wrapper(const sumac_parquet_node *list, const sumac_parquet_node *repeated)
{
    bool is_tuple = text_starts_with(repeated->name, list->name) &&
                    text_equal(text_skip(repeated->name, list->name.len), TEXT("_tuple"));
    return repeated->child_count == 1 && repeated[1].repetition != REPETITION_REPEATED && !is_tuple &&
           !text_equal(repeated->name, TEXT("array"));
}

static void write_struct(json_assembler *self, const sumac_parquet_node *node)
{
    const sumac_parquet_node *child = node + 1;
    for (size_t i = 0; i < node->child_count; i++, child = parquet_get_next_sibling(child)) {
        buffer_append_text(&self->text, i ? TEXT(",\"") : TEXT("{\""));
        escape_json(&self->text, child->name);
        buffer_append_text(&self->text, TEXT("\":"));
        write_field(self, child);
    }
    buffer_append_byte(&self->text, '}');
}

/* Writes one value of `node`, which is present. */
static void write_value(json_assembler *self, const sumac_parquet_node *node)
{
    const sumac_parquet_node *child = node + 1;
    bool is_collection = node->child_count == 1 && child->repetition == REPETITION_REPEATED &&
                         (node->logical_type == LOGICAL_LIST || node->logical_type == LOGICAL_MAP);
    if (node->is_leaf) {
        sumac_text value = consume_entry(self, node->first_leaf);
        buffer_append_text(&self->text, text_is_null(value) ? TEXT("null") : value);
    } else if (!is_collection) {
        write_struct(self, node);
    } else if (node->logical_type == LOGICAL_MAP && child->child_count == 2) {
        write_items(self, child, write_map_entry, "{}");
    } else {
        write_items(self, child, is_element_wrapper(node, child) ? write_only_child : write_value, "[]");
    }
}

static void write_field(json_assembler *self, const sumac_parquet_node *node)
{
    if (node->leaf_count && node->repetition == REPETITION_REPEATED)
        write_items(self, node, write_value, "[]");
    else if (node->leaf_count && (node->is_leaf || !consume_if_absent(self, node)))
        write_value(self, node);
    else
        buffer_append_text(&self->text, TEXT("null"));
}

static sumac_text assemble_row(json_assembler *self, const sumac_parquet_node *node, sumac_arena *arena)
{
    for (size_t i = 0; i < node->leaf_count; i++) {
        const sumac_leaf_cursor *leaf = peek_leaf(self, node->first_leaf + i);
        if (!leaf || leaf->levels.repetitions[leaf->index] != 0)
            fail_levels(self);
    }
    bool is_null = peek_definition_level(self, node) + (node->repetition == REPETITION_REPEATED) <
                   node->definition_level;
    self->text.len = 0;
    write_field(self, node);
    return is_null ? TEXT_NULL : arena_copy(arena, buffer_get_text(&self->text));
}

bool parquet_assemble_json(const sumac_parquet_node *node, sumac_leaf_cursor *leaves, size_t row_count,
                           sumac_vector *out, sumac_arena *arena, sumac_error *err)
{
    json_assembler self = {.leaves = leaves, .first_leaf = node->first_leaf, .err = err};
    sumac_text *cells = arena_alloc(arena, row_count * sizeof *cells);
    for (size_t row = 0; row < row_count && !self.has_failed; row++) {
        cells[row] = assemble_row(&self, node, arena);
        if (arena->total_bytes > BATCH_MAX_BYTES)
            self.has_failed =
                !sumac_fail(err, SUMAC_ELIMIT, nullptr,
                            "%zu rows of lists or maps exceed the limit of 512 MiB as JSON", row + 1);
    }
    buffer_free(&self.text);
    *out = (sumac_vector){.type = TYPE_CELL, .cells = cells};
    return !self.has_failed;
}
