/* Compares the exact accumulators with number_add, and rank selection with sorting. */
#include "common/agg/rank_select.h"
#include "common/agg/strict_order.h"
#include "common/agg/sum64.h"
#include "common/base/memory.h"
#include "tests/unit/check.h"
#include "tests/unit/random.h"

/* Returns a random number. A higher `range_level` (0 to 3) allows more scales and wider coefficients. */
static sumac_number generate_number(uint64_t *rng, unsigned range_level, sumac_arena *arena)
{
    const unsigned bits[] = {3, 20, 56, 126}, scales[] = {1, 4, 25, 80};
    sumac_u128 magnitude =
        ((sumac_u128)random_next_word(rng) << 64 | random_next_word(rng)) >> (128 - bits[range_level]);
    sumac_i128 coefficient = random_next_below(rng, 3) ? (sumac_i128)magnitude : -(sumac_i128)magnitude;
    return number_from_i128(coefficient, (uint32_t)random_next_below(rng, scales[range_level]), arena);
}

static bool is_identical_number(sumac_number a, sumac_number b)
{
    return !number_is_strictly_before(a, b) && !number_is_strictly_before(b, a);
}

Test(total, equals_repeated_addition)
{
    sumac_arena arena = {};
    for (uint64_t seed = 0; seed < 400; seed++) {
        uint64_t rng = seed;
        sumac_sum64 total = {};
        sumac_number expected = number_make_narrow(0, 0);
        CHECK(sum64_get_value(&total, &arena) == WORD_NULL, "expected NULL for an empty accumulator");
        for (int i = 0; i < 200; i++) {
            sumac_number term =
                generate_number(&rng, (unsigned)random_next_below(&rng, seed % 4 + 1), &arena);
            sum64_add(&total, term, &arena);
            sum64_add(&total, WORD_NULL, &arena);
            expected = number_add(expected, term, &arena);
            CHECK(is_identical_number(sum64_get_value(&total, &arena), expected), "seed %d, term %d",
                  (int)seed, i);
        }
        arena_reset(&arena);
    }
    arena_free(&arena);
}

static int compare_numbers(const void *a, const void *b)
{
    sumac_number left = *(const sumac_number *)a, right = *(const sumac_number *)b;
    return number_is_strictly_before(right, left) - number_is_strictly_before(left, right);
}

/*
 * Builds a value list of `numbers`. The test's memory limit fits about 256 of them, so nearly all are
 * spilled.
 */
static sumac_value_list create_spilled_list(const sumac_number *numbers, size_t count,
                                            sumac_value_list_context *list_context, sumac_arena *heap)
{
    sumac_value_list list = {};
    for (size_t start = 0; start < count; start += 1000) {
        sumac_buffer items = {}, packed = {};
        for (size_t i = start; i < MIN(start + 1000, count); i++)
            pack_number(&items, numbers[i]);
        pack_varint(&packed, items.len);
        buffer_append_text(&packed, buffer_get_text(&items));
        pack_varint(&packed, 0);
        sumac_cursor in = cursor_from_text(buffer_get_text(&packed));
        value_list_merge_states(
            &(sumac_agg_states){
                .groups = &(char *){(char *)&list}, .count = 1, .heap = heap, .list_context = list_context},
            &in);
        buffer_free(&items);
        buffer_free(&packed);
    }
    return list;
}

Test(select, matches_sorting_in_memory_and_on_disk)
{
    for (uint64_t seed = 0; seed < 48; seed++) {
        sumac_arena arena = {};
        uint64_t rng = seed;
        size_t count = 1 + random_next_below(&rng, seed < 24 ? 12 : 12000);
        sumac_number *numbers = ARENA_ARRAY(&arena, sumac_number, count),
                     *sorted = MEM_ARRAY(sumac_number, count);
        for (size_t i = 0; i < count; i++)
            sorted[i] = numbers[i] = generate_number(&rng, seed % 4, &arena);
        qsort(sorted, count, sizeof *sorted, compare_numbers);
        sumac_value_list_context list_context = {.spill = spill_file_new("/tmp"), .limit_bytes = 2048};
        sumac_value_list list =
            create_spilled_list(seed % 3 ? numbers : sorted, count, &list_context, &arena);
        const size_t ranks[] = {0, count / 2, random_next_below(&rng, count), count - 1};
        for (size_t i = 0; i < countof(ranks); i++) {
            sumac_error err;
            sumac_number *copy =
                memcpy(ARENA_ARRAY(&arena, sumac_number, count), numbers, count * sizeof *copy);
            sumac_rank_pair results[2] = {select_rank_in_array(copy, count, ranks[i])};
            CHECK(select_rank_in_list(&list, &list_context, count, ranks[i], &results[1], &arena, &err), "%s",
                  err.message);
            for (size_t method_index = 0; method_index < 2; method_index++)
                CHECK(is_identical_number(results[method_index].value, sorted[ranks[i]]) &&
                          is_identical_number(results[method_index].next_value,
                                              sorted[MIN(ranks[i] + 1, count - 1)]),
                      "seed %d, rank %zu, method %zu", (int)seed, ranks[i], method_index);
        }
        spill_file_destroy(&list_context.spill);
        free(sorted);
        arena_free(&arena);
    }
}
