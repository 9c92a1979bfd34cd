#include "common/agg/group_table.h"
#include "common/agg/group_table_key.h"
#include "common/agg/keys.h"
#include "common/exec/sinks/preaggregation.h"
#include "tests/unit/check.h"
#include "tests/unit/random.h"

/* Returns a unique key for `key_id`. The lengths cover both inline and external keys. */
static sumac_text make_key(size_t key_id, sumac_arena *arena)
{
    if (key_id < 2)
        return key_id ? arena_copy(arena, TEXT("")) : TEXT_NULL;
    return arena_printf(arena, "%0*zu", (int)(key_id % 90), key_id);
}

static bool group_has_key(const sumac_group_table *table, const char *group, sumac_text key)
{
    sumac_text stored_key = group_table_get_key(table, group);
    return text_equal(stored_key, key) && text_is_null(stored_key) == text_is_null(key);
}

Test(table, finds_every_key_at_every_table_size)
{
    constexpr size_t KEY_COUNT = 200000;
    sumac_group_table table;
    sumac_arena arena = {};
    static uint64_t expected[KEY_COUNT];
    uint64_t rng = 1;
    group_table_init(&table, sizeof(uint64_t), 3);
    for (size_t batch_index = 1; batch_index <= 600; batch_index++) {
        sumac_text keys[BATCH_ROWS];
        size_t key_ids[BATCH_ROWS];
        char *groups[BATCH_ROWS];
        arena_reset(&arena);
        for (size_t i = 0; i < BATCH_ROWS; i++)
            keys[i] =
                make_key(key_ids[i] = random_next_below(
                             &rng, batch_index < 200 ? batch_index / 8 + 3 : batch_index * batch_index / 2),
                         &arena);
        group_table_upsert(&table, keys, BATCH_ROWS, groups);
        for (size_t i = 0; i < BATCH_ROWS; i++) {
            CHECK(group_has_key(&table, groups[i], keys[i]), "the group has a different key");
            CHECK(++*(uint64_t *)groups[i] == ++expected[key_ids[i]],
                  "the group's count differs from the expected count");
        }
    }
    size_t distinct_count = 0;
    for (size_t i = 0; i < KEY_COUNT; i++)
        distinct_count += expected[i] > 0;
    cr_assert_eq(table.count, distinct_count);
    group_table_free(&table);
    arena_free(&arena);
}

Test(table, probing_wraps_around_after_collisions_in_the_last_window)
{
    constexpr size_t KEY_COUNT = 100;
    constexpr int LAST_WINDOW = 0x1ffc << 8; /* for a table with MIN_SLOTS slots */
    sumac_group_table table;
    sumac_arena arena = {};
    sumac_text keys[KEY_COUNT];
    char *groups[KEY_COUNT];
    group_table_init(&table, 0, 7);
    const key_hasher hasher = make_key_hasher(&table, 2);
    for (uint64_t count = 0, words[2] = {}, key[2]; count < KEY_COUNT; words[0]++) {
        sumac_text text = {(const char *)words, sizeof *words};
        if ((encode_inline_key(text, &hasher, 2, key) & LAST_WINDOW) == LAST_WINDOW)
            keys[count++] = arena_copy(&arena, text);
    }
    for (size_t count = 1; count <= KEY_COUNT; count++) {
        group_table_upsert(&table, keys, count, groups);
        CHECK(table.count == count, "%zu groups of %zu keys", table.count, count);
        for (size_t i = 0; i < count; i++)
            CHECK(group_has_key(&table, groups[i], keys[i]), "key %zu of %zu", i, count);
    }
    cr_assert(table.slots[table.slot_count - 1] && table.slots[KEY_COUNT / 2],
              "the keys did not collide in the last window");
    group_table_free(&table);
    arena_free(&arena);
}

/* Returns NULL, or a string of 'x' with at most one other byte. The padding bytes vary between calls. */
static sumac_text make_similar_key(size_t key_id, uint64_t *rng, sumac_arena *arena)
{
    static const size_t lengths[] = {0, 0, 1, 8, 9, 15, 16, 17, 18, 80},
                        offsets[] = {0, 7, 8, 15, 16, 79, 80};
    size_t len = lengths[key_id % countof(lengths)];
    char *bytes = arena_alloc(arena, len + 2 * SUMAC_PADDING);
    memset(bytes, 'x', len);
    memset(bytes + len, RANDOM_ITEM(rng, "xy"), SUMAC_PADDING);
    bytes[offsets[key_id / countof(lengths)]] = '\0';
    return key_id % countof(lengths) ? (sumac_text){bytes, len} : TEXT_NULL;
}

Test(preaggregation, distinguishes_runs_of_nearly_equal_keys)
{
    sumac_preaggregation preaggregation;
    sumac_arena arena = {};
    uint64_t rng = 3;
    size_t run_batch_count = 0;
    preaggregation_init(&preaggregation, 0, 1, 64 * MIB, 0);
    preaggregation_reset(&preaggregation);
    for (size_t batch_index = 0, key_id = 0; batch_index < 300; batch_index++, arena_reset(&arena)) {
        sumac_text keys[BATCH_ROWS];
        char *groups[BATCH_ROWS];
        size_t count = batch_index % 10 ? BATCH_ROWS : batch_index / 10;
        for (size_t i = 0; i < count; i++) {
            key_id = random_next_below(&rng, 8) ? key_id : random_next_below(&rng, 70);
            keys[i] = make_similar_key(key_id, &rng, &arena);
        }
        run_batch_count += preaggregation.has_runs;
        preaggregation_find_groups(&preaggregation, keys, count, groups);
        for (size_t i = 0; i < count; i++)
            CHECK(group_has_key(&preaggregation.table, groups[i], keys[i]), "row %zu of batch %zu", i,
                  batch_index);
    }
    cr_assert_gt(run_batch_count, 200);
    group_table_free(&preaggregation.table);
    arena_free(&arena);
}

Test(keys, split_is_the_inverse_of_join)
{
    constexpr size_t ROW_COUNT = 200;
    sumac_arena arena = {};
    uint64_t rng = 2;
    for (size_t part_count = 0; part_count <= 6; part_count++) {
        sumac_text cells[6][ROW_COUNT];
        const sumac_text *parts[6];
        for (size_t p = 0; p < part_count; p++) {
            parts[p] = cells[p];
            for (size_t i = 0; i < ROW_COUNT; i++)
                cells[p][i] = i % 50 ? make_key(random_next_below(&rng, 90), &arena)
                                     : arena_printf(&arena, "%9000d", 1);
        }
        const sumac_text **split = keys_split_parts(keys_join_parts(parts, part_count, ROW_COUNT, &arena),
                                                    ROW_COUNT, part_count, &arena);
        cr_assert(split);
        for (size_t p = 0; p < part_count; p++)
            for (size_t i = 0; i < ROW_COUNT; i++)
                CHECK(text_equal(split[p][i], cells[p][i]) &&
                          text_is_null(split[p][i]) == text_is_null(cells[p][i]),
                      "part %zu of key %zu", p, i);
    }
    arena_free(&arena);
}

Test(keys, equal_numbers_have_equal_keys)
{
    sumac_arena arena = {};
    const sumac_number key_ids[] = {number_make_narrow(2, 0), number_make_narrow(200, 2),
                                    number_make_narrow(20, 0)};
    const sumac_text *parts =
        key_parts_from_values(&(sumac_vector){.type = TYPE_NUMBER, .words = key_ids}, 3, &arena);
    cr_assert(text_equal(parts[0], parts[1]));
    cr_assert_not(text_equal(parts[0], parts[2]));
    arena_free(&arena);
}

Test(table, hash_is_independent_of_key_width)
{
    constexpr size_t KEY_COUNT = 180;
    sumac_arena arena = {};
    sumac_text keys[KEY_COUNT];
    uint64_t hashes[KEY_COUNT];
    char *groups[KEY_COUNT];
    for (size_t i = 0; i < KEY_COUNT; i++)
        keys[i] = make_key(i, &arena);
    for (size_t words = 2; words <= KEY_MAX_WORDS; words += 2) {
        sumac_group_table table;
        group_table_init(&table, 0, 5);
        sumac_text first_key = arena_printf(&arena, "%*s", (int)words * 8 - 1, "");
        group_table_upsert(&table, &first_key, 1, groups);
        group_table_upsert(&table, keys, KEY_COUNT, groups);
        cr_assert_eq(table.key_word_count, words);
        cr_assert_eq(table.count, 1 + KEY_COUNT);
        if (words == 2)
            memcpy(hashes, table.hashes + 1, sizeof hashes);
        cr_assert_arr_eq(hashes, table.hashes + 1, sizeof hashes);
        group_table_free(&table);
    }
    arena_free(&arena);
}
