#include "common/batch/encode.h"
#include "tests/unit/random.h"

#include <criterion/criterion.h>

static const sumac_field FIELDS[] = {
    {.type = TYPE_CELL}, {.type = TYPE_NUMBER}, {.type = TYPE_TIME}, {.type = TYPE_BOOL}};
static const sumac_result_schema SCHEMA = {.fields = FIELDS, .field_count = countof(FIELDS)};

/* `magnitude_bits` selects the item widths, and NULLs and wide numbers appear if it is large. */
static sumac_vector make_vector(sumac_type type, unsigned magnitude_bits, uint64_t *rng, sumac_arena *arena)
{
    sumac_text *cells = ARENA_ARRAY(arena, sumac_text, BATCH_ROWS);
    int64_t *words = ARENA_ARRAY(arena, int64_t, BATCH_ROWS);
    for (size_t row = 0; row < BATCH_ROWS; row++) {
        int64_t value =
            (int64_t)random_next_below(rng, UINT64_C(2) << magnitude_bits) - (INT64_C(1) << magnitude_bits);
        bool is_null = magnitude_bits > 40 && row % 9 == 0;
        cells[row] = is_null ? TEXT_NULL
                             : arena_printf(arena, "%*s",
                                            (int)random_next_below(rng, magnitude_bits * magnitude_bits), "");
        words[row] = is_null               ? WORD_NULL
                     : type == TYPE_NUMBER ? number_from_i128(value, row % 3, arena)
                     : type == TYPE_BOOL   ? value & 1
                                           : value;
    }
    return type_is_text(type) ? (sumac_vector){.type = type, .cells = cells}
                              : (sumac_vector){.type = type, .words = words};
}

static bool has_same_value(const sumac_vector *a, size_t a_row, const sumac_vector *b, size_t b_row)
{
    if (vector_is_null(a, a_row) || vector_is_null(b, b_row))
        return vector_is_null(a, a_row) == vector_is_null(b, b_row);
    if (type_is_text(a->type))
        return text_equal(a->cells[a_row], b->cells[b_row]);
    return a->words[a_row] == b->words[b_row] ||
           (a->type == TYPE_NUMBER && !number_is_narrow(a->words[a_row]) &&
            number_compare(a->words[a_row], b->words[b_row]) == 0);
}

static void assert_rows(sumac_text bytes, const sumac_vector *expected, size_t first_row, size_t end_row,
                        sumac_arena *arena)
{
    for (sumac_column_batch batch; bytes.len; first_row += batch.row_count) {
        cr_assert(batch_unpack(&SCHEMA, &bytes, &batch, arena));
        bool is_same = first_row + batch.row_count <= end_row;
        for (size_t cell = 0; is_same && cell < batch.row_count * batch.column_count; cell++) {
            size_t row = cell / batch.column_count, column = cell % batch.column_count;
            is_same = has_same_value(&batch.columns[column], row, &expected[column], first_row + row);
        }
        cr_assert(is_same, "the batch at row %zu differs", first_row);
    }
    cr_assert_eq(first_row, end_row);
}

Test(batch, round_trips_whole_sliced_and_as_separate_rows)
{
    uint64_t rng = 1;
    for (unsigned magnitude_bits = 2; magnitude_bits < 63; magnitude_bits += 6) {
        sumac_arena arena = {};
        sumac_vector columns[countof(FIELDS)];
        for (size_t i = 0; i < countof(FIELDS); i++)
            columns[i] = make_vector(FIELDS[i].type, magnitude_bits, &rng, &arena);
        sumac_encoder *encoder = encoder_new(&SCHEMA, ENCODING_BATCHES);
        sumac_buffer batches = {}, rows = {};
        size_t row_ends[BATCH_ROWS];
        encoder_append(encoder, columns, nullptr, BATCH_ROWS, &batches, nullptr);
        encoder_append(encoder, columns, nullptr, BATCH_ROWS, &rows, row_ends);
        assert_rows(buffer_get_text(&batches), columns, 0, BATCH_ROWS, &arena);
        assert_rows(encoder_slice_rows(encoder, buffer_get_text(&batches), 300, 700), columns, 300, 700,
                    &arena);
        assert_rows(encoder_finish_rows(encoder, text_skip(buffer_get_text(&rows), row_ends[4])), columns, 5,
                    BATCH_ROWS, &arena);
        encoder_destroy(&encoder);
        buffer_free(&batches);
        buffer_free(&rows);
        arena_free(&arena);
    }
}

Test(batch, rejects_truncation_and_a_forged_wide_number)
{
    sumac_arena arena = {};
    sumac_buffer out = {};
    const sumac_result_schema schema = {.fields = &FIELDS[1], .field_count = 1};
    batch_pack(&(sumac_column_batch){&(sumac_vector){.type = TYPE_NUMBER, .words = (int64_t[]){64}}, 1, 1},
               &out);
    sumac_column_batch batch;
    for (size_t len = 0; len <= out.len; len++)
        cr_assert_eq(batch_unpack(&schema, &(sumac_text){out.data, len}, &batch, &arena), len == out.len);
    out.data[out.len - 2] |= NUMBER_WIDE;
    cr_assert_not(batch_unpack(&schema, &(sumac_text){out.data, out.len}, &batch, &arena));
    buffer_free(&out);
    arena_free(&arena);
}
