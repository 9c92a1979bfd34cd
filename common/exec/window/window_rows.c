#include "common/exec/window/window_rows.h"

#include "common/agg/sum64.h"
#include "common/base/memory.h"
#include "common/batch/batch.h"

/* This many decoded pages stay in memory even if no cursor is on them. */
constexpr size_t CACHED_PAGE_COUNT = 4;

/* A page of a copied partition: for each row, its boundary and its packed columns. */
typedef struct {
    sumac_text bytes; /* empty if the page is spilled */
    sumac_spill_block block;
} stored_page;

struct sumac_window_rows {
    const sumac_window_layout *layout;
    uint64_t count;
    const sumac_window_arrays *arrays; /* this and `entries` are NULL for a copied partition */
    const sumac_sort_entry *entries;

    stored_page *stored_pages;
    size_t stored_count, stored_capacity;
    sumac_arena stored_arena;
    sumac_buffer last_page, last_record;

    sumac_window_page **pages;
    size_t page_count;
    uint64_t use_count;
    sumac_arena arena;
    sumac_error *read_error; /* NULL unless a read failed */
};

static inline void pack_number_inline(sumac_buffer *out, sumac_number number)
{
    if (LIKELY(number_is_narrow(number)))
        pack_word(out, (uint64_t)number);
    else
        pack_number(out, number);
}

void window_pack_row(const sumac_window_layout *layout, const sumac_vector *columns, size_t row,
                     sumac_buffer *out)
{
    for (size_t i = 0; i < layout->column_count; i++) {
        const sumac_vector *values = &columns[i];
        if (type_is_text(layout->columns[i].type)) {
            sumac_text cell = values->cells[row];
            char *dest = buffer_reserve(out, VARINT_MAX_BYTES + cell.len);
            buffer_set_end(out, copy_padded(put_varint(dest, cell.len + !text_is_null(cell)), cell));
            if (layout->columns[i].is_compared)
                pack_number_inline(out, values->words ? values->words[row] : WORD_NULL);
        } else if (layout->columns[i].type == TYPE_NUMBER) {
            pack_number_inline(out, values->words[row]);
        } else {
            pack_word(out, (uint64_t)values->words[row]);
        }
    }
}

static inline void unpack_row(const sumac_window_layout *layout, sumac_cursor *in, sumac_window_page *page,
                              size_t row)
{
    for (size_t i = 0; i < layout->column_count; i++) {
        sumac_vector *values = &page->columns[i];
        if (values->cells)
            ((sumac_text *)values->cells)[row] = unpack_text(in);
        if (values->words)
            ((int64_t *)values->words)[row] = values->cells || values->type == TYPE_NUMBER
                                                  ? unpack_number_inline(in, &page->arena)
                                                  : (int64_t)unpack_word(in);
    }
}

sumac_window_rows *window_rows_new(const sumac_window_layout *layout)
{
    sumac_window_rows *rows = MEM_NEW(sumac_window_rows);
    rows->layout = layout;
    return rows;
}

sumac_window_rows *window_rows_from_entries(const sumac_window_layout *layout,
                                            const sumac_sort_entry *entries, size_t count)
{
    sumac_window_rows *rows = window_rows_new(layout);
    rows->entries = entries;
    rows->count = count;
    return rows;
}

sumac_window_rows *window_rows_from_arrays(const sumac_window_layout *layout,
                                           const sumac_window_arrays *arrays)
{
    sumac_window_rows *rows = window_rows_new(layout);
    rows->arrays = arrays;
    rows->count = arrays->permutation->row_count - arrays->first_row;
    return rows;
}

void window_rows_destroy(sumac_window_rows **rows)
{
    sumac_window_rows *self = *rows;
    if (!self)
        return;
    for (size_t i = 0; i < self->page_count; i++) {
        buffer_free(&self->pages[i]->bytes);
        arena_free(&self->pages[i]->arena);
    }
    for (size_t i = 0; i < self->stored_count; i++)
        if (!self->stored_pages[i].bytes.len)
            spill_file_release(self->layout->exec->pool->spill, self->stored_pages[i].block);
    free(self->stored_pages);
    arena_free(&self->stored_arena);
    buffer_free(&self->last_page);
    buffer_free(&self->last_record);
    arena_free(&self->arena);
    free(self);
    *rows = nullptr;
}

static sumac_text get_packed_columns(const sumac_record *record)
{
    return text_skip(record_get_payload(record), sizeof(sumac_window_record_header));
}

bool window_rows_accepts(const sumac_window_rows *rows, const sumac_record *record)
{
    return window_compare_records((const sumac_record *)rows->last_record.data, record) != BOUNDARY_PARTITION;
}

[[nodiscard]] static bool store_last_page(sumac_window_rows *rows, sumac_error *err)
{
    const sumac_exec_context *exec = rows->layout->exec;
    sumac_text bytes = buffer_get_text(&rows->last_page);
    stored_page page = {};
    if (rows->stored_arena.total_bytes + bytes.len <= exec->table_budget_bytes / 2)
        page.bytes = arena_copy(&rows->stored_arena, bytes);
    else if (!spill_file_write(exec->pool->spill, bytes, &page.block, err))
        return false;
    MEM_RESERVE(rows->stored_pages, rows->stored_capacity, rows->stored_count + 1);
    rows->stored_pages[rows->stored_count++] = page;
    rows->last_page.len = 0;
    return true;
}

bool window_rows_append(sumac_window_rows *rows, const sumac_sort_entry *entries, size_t count,
                        sumac_error *err)
{
    const sumac_record *previous = (const sumac_record *)rows->last_record.data;
    for (size_t i = 0; i < count; previous = entries[i++].record) {
        __builtin_prefetch(entries[MIN(i + 8, count - 1)].record);
        sumac_text columns = get_packed_columns(entries[i].record);
        char *dest = buffer_reserve(&rows->last_page, 1 + columns.len);
        *dest = (char)(previous ? window_compare_records(previous, entries[i].record) : BOUNDARY_PARTITION);
        buffer_set_end(&rows->last_page, copy_padded(dest + 1, columns));
        if (++rows->count % BATCH_ROWS == 0 && !store_last_page(rows, err))
            return false;
    }
    rows->last_record.len = 0;
    buffer_append_text(&rows->last_record, record_get_bytes(entries[count - 1].record));
    return true;
}

bool window_rows_has_stable_cells(const sumac_window_rows *rows)
{
    return rows->arrays || rows->entries;
}

uint64_t window_rows_get_count(const sumac_window_rows *rows)
{
    return rows->count;
}

bool window_rows_check(const sumac_window_rows *rows, sumac_error *err)
{
    if (rows->read_error)
        *err = *rows->read_error;
    return !rows->read_error;
}

static sumac_text read_stored_page(sumac_window_rows *rows, size_t page_index, sumac_buffer *buffer)
{
    if (page_index == rows->stored_count)
        return buffer_get_text(&rows->last_page);
    const stored_page *page = &rows->stored_pages[page_index];
    if (page->bytes.len || rows->read_error)
        return page->bytes;
    sumac_error err;
    if (spill_file_read(rows->layout->exec->pool->spill, page->block, buffer, &err))
        return buffer_get_text(buffer);
    rows->read_error = ARENA_NEW(&rows->arena, sumac_error);
    *rows->read_error = err;
    return page->bytes;
}

ALWAYS_INLINE void *gather_permuted(const void *array, size_t item_size, const sumac_permutation *permutation,
                                    size_t start, size_t count, sumac_arena *arena)
{
    const uint64_t *entries = permutation->entries + start, row_mask = permutation_get_row_mask(permutation);
    char *items = arena_alloc(arena, count * item_size);
    for (size_t i = 0; i < count; i++)
        memcpy(items + i * item_size, (const char *)array + (entries[i] & row_mask) * item_size, item_size);
    return items;
}

static void gather_page(const sumac_window_rows *rows, sumac_window_page *page, size_t count)
{
    const sumac_permutation *permutation = rows->arrays->permutation;
    size_t start = rows->arrays->first_row + page->first_row;
    for (size_t i = 0; i < rows->layout->column_count; i++) {
        sumac_vector array = rows->arrays->columns[i], *values = &page->columns[i];
        *values = vector_skip_rows(array, start);
        if (permutation->entries && array.words)
            values->words =
                gather_permuted(array.words, sizeof *array.words, permutation, start, count, &page->arena);
        if (!permutation->entries || !array.cells)
            continue;
        values->cells =
            gather_permuted(array.cells, sizeof *array.cells, permutation, start, count, &page->arena);
        for (size_t row = 0; array.words && row < count; row++) /* a compared cell is read, not only copied */
            __builtin_prefetch(values->cells[row].data);
    }
}

static void decode_page(sumac_window_rows *rows, sumac_window_page *page)
{
    const sumac_window_layout *layout = rows->layout;
    size_t count = MIN(BATCH_ROWS, rows->count - page->first_row);
    arena_recycle(&page->arena);
    if (rows->arrays) {
        gather_page(rows, page, count);
        return;
    }
    for (size_t i = 0; i < layout->column_count; i++) {
        bool is_text = type_is_text(layout->columns[i].type);
        bool has_words = !is_text || layout->columns[i].is_compared;
        page->columns[i] =
            (sumac_vector){.type = layout->columns[i].type,
                           .cells = is_text ? arena_alloc(&page->arena, count * sizeof(sumac_text)) : nullptr,
                           .words = has_words ? arena_alloc(&page->arena, count * sizeof(int64_t)) : nullptr};
    }
    if (rows->entries) {
        const sumac_sort_entry *entries = rows->entries + page->first_row;
        for (size_t i = 0; i < count; i++) {
            __builtin_prefetch(entries[MIN(i + 8, count - 1)].record);
            sumac_cursor in = cursor_from_text(get_packed_columns(entries[i].record));
            unpack_row(layout, &in, page, i);
        }
        return;
    }
    sumac_cursor in = cursor_from_text(read_stored_page(rows, page->first_row / BATCH_ROWS, &page->bytes));
    for (size_t i = 0; i < count; i++) {
        page->boundaries[i] = (uint8_t)*unpack_bytes(&in, 1).data;
        unpack_row(layout, &in, page, i);
    }
}

static sumac_window_page *find_or_load_page(sumac_window_rows *rows, uint64_t first_row)
{
    sumac_window_page *victim = nullptr;
    size_t unpinned_count = 0;
    for (size_t i = 0; i < rows->page_count; i++) {
        sumac_window_page *page = rows->pages[i];
        if (page->first_row == first_row)
            return page;
        unpinned_count += !page->pin_count;
        if (!page->pin_count && (!victim || page->last_use < victim->last_use))
            victim = page;
    }
    if (!victim || unpinned_count < CACHED_PAGE_COUNT) {
        victim = ARENA_NEW(&rows->arena, sumac_window_page);
        victim->columns = ARENA_ARRAY(&rows->arena, sumac_vector, rows->layout->column_count);
        *ARENA_PUSH(&rows->arena, rows->pages, rows->page_count) = victim;
    }
    victim->first_row = first_row;
    decode_page(rows, victim);
    return victim;
}

void window_cursor_load_page(sumac_window_cursor *cursor, uint64_t row)
{
    if (cursor->page) {
        cursor->page->pin_count--;
        cursor->page->last_use = ++cursor->rows->use_count;
    }
    cursor->page = find_or_load_page(cursor->rows, row - row % BATCH_ROWS);
    cursor->page->pin_count++;
}

uint64_t window_cursor_find_boundary(sumac_window_cursor *cursor, uint64_t row, sumac_boundary boundary)
{
    const sumac_window_rows *rows = cursor->rows;
    if (rows->arrays) {
        const uint8_t *boundaries = rows->arrays->boundaries + rows->arrays->first_row;
        while (++row < rows->count && boundaries[row] < boundary) {
            if (boundary == BOUNDARY_PARTITION) {
                const uint8_t *next = memchr(boundaries + row, BOUNDARY_PARTITION, rows->count - row);
                return next ? (uint64_t)(next - boundaries) : rows->count;
            }
        }
        return row;
    }
    if (rows->entries) {
        while (++row < rows->count &&
               window_compare_records(rows->entries[row - 1].record, rows->entries[row].record) < boundary)
            __builtin_prefetch(rows->entries[MIN(row + 8, rows->count - 1)].record);
        return row;
    }
    if (boundary == BOUNDARY_PARTITION || !rows->layout->pass->order.count)
        return rows->count;
    while (++row < rows->count) {
        size_t index = window_cursor_seek(cursor, row);
        if (cursor->page->boundaries[index])
            break;
    }
    return row;
}
