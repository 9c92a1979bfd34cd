#include "common/exec/join_table.h"
#include "tests/unit/check.h"

constexpr size_t KEY_COUNT = 40;
constexpr size_t ROW_COUNT = 5 * BATCH_ROWS;

/* Keys differ only in their last byte or their length, and are on both sides of the limit of inline keys. */
static sumac_text make_key(size_t index, sumac_arena *arena)
{
    return arena_printf(arena, "%0*zu", (int)(index / 2 + 1), index % 2);
}

Test(join_table, matches_are_listed_in_insertion_order)
{
    sumac_arena arena = {};
    const sumac_type types[] = {TYPE_NUMBER, TYPE_CELL};
    sumac_join_table *table = join_table_new(types, countof(types), ROW_COUNT);
    for (size_t first = 0; first < ROW_COUNT; first += BATCH_ROWS) {
        sumac_text keys[BATCH_ROWS], cells[BATCH_ROWS];
        sumac_number numbers[BATCH_ROWS];
        for (size_t i = 0; i < BATCH_ROWS; i++) {
            keys[i] = make_key((first + i) % KEY_COUNT, &arena);
            numbers[i] = number_make_narrow((int64_t)(first + i), 0);
            cells[i] = (first + i) % 3 ? arena_printf(&arena, "%0200zu", first + i) : TEXT_NULL;
        }
        const sumac_vector columns[] = {{.type = TYPE_NUMBER, .words = numbers},
                                        {.type = TYPE_CELL, .cells = cells}};
        cr_assert(join_table_insert(table, keys, columns, BATCH_ROWS) == (first ? 0 : KEY_COUNT));
    }
    join_table_finish(table);

    for (size_t key_index = 0; key_index <= KEY_COUNT; key_index++) {
        sumac_text key = make_key(key_index, &arena);
        sumac_join_row row;
        join_table_probe(table, &key, 1, &row);
        for (size_t expected = key_index; key_index < KEY_COUNT && expected < ROW_COUNT;
             expected += KEY_COUNT) {
            cr_assert(join_table_gather(table, 0, &row, 1, &arena).words[0] ==
                      number_make_narrow((int64_t)expected, 0));
            sumac_text cell = join_table_gather(table, 1, &row, 1, &arena).cells[0];
            cr_assert(expected % 3 ? text_equal(cell, arena_printf(&arena, "%0200zu", expected))
                                   : text_is_null(cell));
            row = join_table_get_next(table, row);
        }
        cr_assert(row == JOIN_NO_ROW);
    }
    join_table_destroy(&table);
    arena_free(&arena);
}

Test(join_table, null_does_not_match_the_empty_text_or_null)
{
    sumac_arena arena = {};
    sumac_join_table *table = join_table_new(nullptr, 0, 3);
    const sumac_text keys[] = {TEXT_NULL, arena_copy(&arena, TEXT("")), TEXT_NULL};
    cr_assert(join_table_insert(table, keys, nullptr, countof(keys)) == SIZE_MAX);
    join_table_finish(table);
    sumac_join_row rows[countof(keys)];
    join_table_probe(table, keys, countof(keys), rows);
    cr_assert(rows[0] == JOIN_NO_ROW && rows[1] != JOIN_NO_ROW);
    join_table_destroy(&table);
    arena_free(&arena);
}
