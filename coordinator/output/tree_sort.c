/*
 * Runs one sort per key, outermost first. A row's offset is its position in the spool, and its path is the
 * list of its ancestors' offsets. Records are sorted by
 *
 *     path, the next key's cell, whether the row is a descendant of that node, offset
 *
 * so the first record of a node has the node's offset, which is appended to the path. The last sort is by
 * path and offset.
 */
#include "coordinator/output/tree_sort.h"

#include "common/base/memory.h"
#include "common/exec/sorter.h"

#include <endian.h>

constexpr size_t SORT_BYTES = 4 * MIB;
constexpr size_t OFFSET_BYTES = sizeof(uint64_t);

typedef struct {
    sumac_result *result;
    size_t depth; /* 1-based index of the key that `sorter` sorts by */
    sumac_sorter *sorter;
    sumac_display_cell *cells;
    sumac_buffer node, path, key;
} tree_sort;

/* Adds `row` to the current sorter. `offset` is big-endian. */
[[nodiscard]] static bool add_row(tree_sort *self, uint64_t offset, sumac_text row, sumac_error *err)
{
    const sumac_result *result = self->result;
    self->key.len = 0;
    buffer_append_text(&self->key, buffer_get_text(&self->path));
    if (self->depth < result->key_count) {
        sumac_cursor in = cursor_from_text(row);
        spool_unpack_row(&result->spool, &in, self->cells);
        size_t row_depth = result_get_row_depth(result, self->cells);
        sumac_display_cell cell = self->cells[result->key_indexes[self->depth - 1]];
        /* Use a distinct kind for subtotals above this depth, to separate them from a cube's (all) node. */
        pack_varint(&self->key, row_depth < self->depth ? DISPLAY_KIND_COUNT : cell.kind);
        pack_text(&self->key, cell.text);
        buffer_append_byte(&self->key, (char)(row_depth > self->depth));
    }
    pack_word(&self->key, offset);
    return sorter_add_record(self->sorter, 0, buffer_get_text(&self->key), row, err);
}

[[nodiscard]] static bool add_spooled_rows(tree_sort *self, sumac_error *err)
{
    sumac_spool_reader reader = spool_reader_open(&self->result->spool);
    bool ok = true;
    while (ok && spool_read_next_row(&reader, err))
        ok = add_row(self, htobe64(reader.offset), reader.row, err);
    return spool_reader_close(&reader) && ok;
}

[[nodiscard]] static bool add_to_next_level(void *context, size_t thread_index,
                                            const sumac_sort_entry *entries, size_t count, sumac_error *err)
{
    (void)thread_index;
    tree_sort *self = context;
    for (size_t i = 0; i < count; i++) {
        sumac_text key = record_get_key(entries[i].record), node = {key.data, key.len - OFFSET_BYTES - 1};
        uint64_t offset = load_u64(key.data + key.len - OFFSET_BYTES);
        if (!text_equal(node, buffer_get_text(&self->node))) {
            self->node.len = self->path.len = 0;
            buffer_append_text(&self->node, node);
            buffer_append(&self->path, key.data, (self->depth - 2) * OFFSET_BYTES);
            pack_word(&self->path, offset);
        }
        if (!add_row(self, offset, record_get_payload(entries[i].record), err))
            return false;
    }
    return true;
}

[[nodiscard]] static bool spool_sorted_rows(void *spool, size_t thread_index, const sumac_sort_entry *entries,
                                            size_t count, sumac_error *err)
{
    (void)thread_index;
    for (size_t i = 0; i < count; i++)
        if (!spool_append(spool, record_get_payload(entries[i].record), err))
            return false;
    return true;
}

[[nodiscard]] static bool sort_by_each_key(tree_sort *self, const sumac_exec_context *exec, sumac_error *err)
{
    self->sorter = sorter_new(exec, LIMIT_NONE);
    bool ok = add_spooled_rows(self, err);
    while (ok && self->depth < self->result->key_count) {
        sumac_sorter *outer_sorter = self->sorter;
        self->sorter = sorter_new(exec, LIMIT_NONE);
        self->depth++;
        self->node.len = 0;
        ok = sorter_drain(outer_sorter, add_to_next_level, self, err);
        sorter_destroy(&outer_sorter);
    }
    spool_clear(&self->result->spool);
    ok = ok && sorter_drain(self->sorter, spool_sorted_rows, &self->result->spool, err);
    sorter_destroy(&self->sorter);
    return ok;
}

bool tree_sort_spool(sumac_result *result, sumac_error *err)
{
    sumac_buffer_pool pool = {
        .spill = spill_file_new(result->spool.temp_dir), .limit_bytes = SORT_BYTES, .thread_count = 1};
    sumac_exec_context exec = {.pool = &pool, .thread_count = 1, .table_budget_bytes = SORT_BYTES};
    tree_sort self = {
        .result = result, .depth = 1, .cells = MEM_ARRAY(sumac_display_cell, result->visible_count)};
    bool ok = sort_by_each_key(&self, &exec, err);
    free(self.cells);
    buffer_free(&self.node);
    buffer_free(&self.path);
    buffer_free(&self.key);
    spill_file_destroy(&pool.spill);
    return ok;
}
