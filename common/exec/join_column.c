#include "common/exec/join_column.h"

#include "common/agg/group_table.h"
#include "common/base/memory.h"
#include "common/base/pages.h"
#include "common/value/dictionary.h"

constexpr size_t MAX_CODE_COUNT = 1 << 14;

sumac_join_column_values join_column_make(sumac_type type, size_t capacity)
{
    sumac_join_column_values column = {.type = type, .capacity = capacity};
    if (type_is_text(type)) {
        column.cells = mem_map(capacity * sizeof *column.cells);
        column.cells[0] = TEXT_NULL;
    } else {
        column.words = mem_map(capacity * sizeof *column.words);
        column.words[0] = WORD_NULL;
    }
    return column;
}

void join_column_free(sumac_join_column_values *column)
{
    if (column->codes)
        free(column->cells);
    else
        mem_unmap(column->cells, column->capacity * sizeof *column->cells);
    mem_unmap(column->words, column->capacity * sizeof *column->words);
    mem_unmap(column->codes, column->capacity * sizeof *column->codes);
    arena_free(&column->wide_numbers);
    *column = (sumac_join_column_values){};
}

void join_column_set_rows(sumac_join_column_values *column, size_t first_row, const sumac_vector *values,
                          size_t count)
{
    if (column->cells) {
        memcpy(column->cells + first_row, values->cells, count * sizeof *column->cells);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        int64_t word = values->words[i];
        bool is_wide = column->type == TYPE_NUMBER && number_get_tag(word) == NUMBER_WIDE;
        column->words[first_row + i] = is_wide ? number_copy(word, &column->wide_numbers) : word;
    }
}

/* Fills `codes` and `entries`, and returns the entry count. Returns 0 if that exceeds `max_entry_count`. */
static size_t encode_cells(const sumac_text *cells, size_t row_count, uint64_t seed, uint16_t *codes,
                           sumac_text *entries, size_t max_entry_count)
{
    sumac_group_table table; /* each state is a code plus one */
    group_table_init(&table, sizeof(uint64_t), seed);
    size_t entry_count = 0;
    for (size_t start = 0; start < row_count; start += BATCH_ROWS) {
        size_t count = MIN(BATCH_ROWS, row_count - start);
        char *groups[BATCH_ROWS];
        group_table_upsert(&table, cells + start, count, groups);
        if (table.count > max_entry_count) {
            entry_count = 0;
            break;
        }
        for (size_t i = 0; i < count; i++) {
            if (UNLIKELY(load_u64(groups[i]) == 0)) {
                entries[entry_count++] = cells[start + i];
                store_u64(groups[i], entry_count);
            }
            codes[start + i] = (uint16_t)(load_u64(groups[i]) - 1);
        }
    }
    group_table_free(&table);
    return entry_count;
}

void join_column_finish(sumac_join_column_values *column, size_t row_count, uint64_t seed)
{
    if (!column->cells)
        return;
    size_t max_entry_count = MIN(row_count, MAX_CODE_COUNT);
    uint16_t *codes = mem_map(column->capacity * sizeof *codes);
    sumac_text *entries = MEM_ARRAY(sumac_text, max_entry_count);
    column->code_count =
        (uint32_t)encode_cells(column->cells, row_count, seed, codes, entries, max_entry_count);
    if (column->code_count == 0) {
        mem_unmap(codes, column->capacity * sizeof *codes);
        free(entries);
        return;
    }
    mem_unmap(column->cells, column->capacity * sizeof *column->cells);
    column->cells = entries;
    column->codes = codes;
    column->dictionary_id = dictionary_allocate_id();
}

sumac_vector join_column_gather(const sumac_join_column_values *column, const uint32_t *rows, size_t count,
                                sumac_arena *arena)
{
    const sumac_vector entries = {.type = column->type, .cells = column->cells, .words = column->words};
    if (!column->codes) {
        sumac_vector values =
            vector_from_dictionary(&entries, (sumac_dictionary_codes){.codes = rows}, count, arena);
        values.codes = nullptr;
        return values;
    }
    const uint16_t *row_codes = column->codes;
    uint32_t *codes = arena_alloc(arena, count * sizeof *codes);
    for (size_t i = 0; i < count; i++)
        codes[i] = row_codes[rows[i]];
    return vector_from_dictionary(&entries,
                                  (sumac_dictionary_codes){.dictionary_id = column->dictionary_id,
                                                           .code_count = column->code_count,
                                                           .codes = codes},
                                  count, arena);
}
