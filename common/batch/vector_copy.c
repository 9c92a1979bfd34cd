/* The functions of batch.h that build a vector in an arena. */
#include "common/batch/batch.h"

sumac_vector vector_gather_rows(sumac_vector values, const uint16_t *rows, size_t row_count,
                                sumac_arena *arena)
{
    if (rows && values.cells)
        values.cells = gather_items(values.cells, sizeof *values.cells, rows, row_count, arena);
    if (rows && values.words)
        values.words = gather_items(values.words, sizeof *values.words, rows, row_count, arena);
    return values;
}

sumac_vector vector_make_nulls(sumac_type type, size_t row_count, sumac_arena *arena)
{
    if (type_is_text(type)) {
        sumac_text *cells = arena_alloc(arena, row_count * sizeof *cells);
        for (size_t row = 0; row < row_count; row++)
            cells[row] = TEXT_NULL;
        return (sumac_vector){.type = type, .cells = cells};
    }
    int64_t *words = arena_alloc(arena, row_count * sizeof *words);
    for (size_t row = 0; row < row_count; row++)
        words[row] = WORD_NULL;
    return (sumac_vector){.type = type, .words = words};
}

sumac_vector vector_to_cells(sumac_vector values, size_t row_count, const sumac_zone *zone,
                             sumac_arena *arena)
{
    if (type_is_text(values.type))
        return (sumac_vector){.type = TYPE_CELL, .cells = values.cells};
    sumac_text *cells = arena_alloc(arena, row_count * sizeof *cells);
    sumac_buffer formatted = {};
    for (size_t row = 0; row < row_count; row++) {
        cells[row] = TEXT_NULL;
        if (values.words[row] == WORD_NULL)
            continue;
        formatted.len = 0;
        vector_format(&values, row, zone, &formatted);
        cells[row] = arena_copy(arena, buffer_get_text(&formatted));
    }
    buffer_free(&formatted);
    return (sumac_vector){.type = TYPE_CELL, .cells = cells};
}
