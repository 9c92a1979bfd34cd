/*
 * Tests the contract of function.h for every aggregate function, and the error bounds of the approximate
 * ones.
 */
#include "common/agg/cardinality.h"
#include "common/agg/value_list.h"
#include "tests/unit/check.h"
#include "tests/unit/random.h"

#include <math.h>

constexpr size_t GROUP_COUNT = 4;
constexpr size_t COLUMN_COUNT = 3;
constexpr int MAX_PARTIALS = 6;

static sumac_arena arena;
static sumac_value_list_context list_context;
static const sumac_time_rules utc;

static void free_arena(void)
{
    arena_free(&arena);
}

TestSuite(functions, .fini = free_arena);

typedef struct {
    sumac_aggregate call;
    size_t row_count;
    size_t *group_indexes; /* one per row */
    sumac_text *cells[COLUMN_COUNT];
    int64_t *words[COLUMN_COUNT];
} test_input;

static test_input create_input(const sumac_agg_function *function, const char *parameter, size_t count)
{
    test_input rows = {.call = {.function = function},
                       .row_count = count,
                       .group_indexes = ARENA_ARRAY(&arena, size_t, count)};
    rows.call.parameter = arena_copy(
        &arena, text_from_string(function->default_parameter ? function->default_parameter : parameter));
    for (size_t column_index = 0; column_index < COLUMN_COUNT; column_index++) {
        rows.call.types[column_index] = TYPE_NUMBER;
        rows.cells[column_index] = ARENA_ARRAY(&arena, sumac_text, count);
        rows.words[column_index] = ARENA_ARRAY(&arena, int64_t, count);
    }
    return rows;
}

/* Allocates GROUP_COUNT empty states. */
static char **create_groups(const test_input *rows)
{
    char **groups = ARENA_ARRAY(&arena, char *, GROUP_COUNT);
    for (size_t i = 0; i < GROUP_COUNT; i++)
        groups[i] = arena_calloc(&arena, 1, rows->call.function->ops->state_size);
    return groups;
}

static sumac_agg_states make_states(const test_input *rows, char *const *groups, size_t count)
{
    return (sumac_agg_states){.call = &rows->call,
                              .groups = groups,
                              .count = count,
                              .heap = &arena,
                              .list_context = &list_context,
                              .rules = &utc};
}

static void update_groups(const test_input *rows, char **groups, size_t start, size_t end)
{
    for (size_t count; start < end; start += count) {
        char *targets[BATCH_ROWS];
        uint64_t positions[BATCH_ROWS], occurrence_counts[BATCH_ROWS];
        count = MIN(end - start, BATCH_ROWS);
        for (size_t i = 0; i < count; i++) {
            targets[i] = groups[rows->group_indexes[start + i]];
            positions[i] = start + i + 1;
            occurrence_counts[i] = 1 + (start + i) % 7;
        }
        sumac_vector args[COLUMN_COUNT];
        for (size_t i = 0; i < COLUMN_COUNT; i++)
            args[i] = (sumac_vector){.type = rows->call.types[i],
                                     .cells = rows->cells[i] + start,
                                     .words = rows->words[i] + start};
        sumac_agg_states states = make_states(rows, targets, count);
        rows->call.function->ops->update(&states, &(sumac_agg_rows){args, positions, occurrence_counts});
    }
}

static sumac_text pack_groups(const test_input *rows, char **groups)
{
    sumac_buffer out = {};
    sumac_agg_states states = make_states(rows, groups, GROUP_COUNT);
    rows->call.function->ops->pack(&states, &out);
    sumac_text packed = arena_copy(&arena, buffer_get_text(&out));
    buffer_free(&out);
    return packed;
}

static bool merge_groups(const test_input *rows, char **groups, sumac_text packed)
{
    sumac_cursor in = cursor_from_text(packed);
    sumac_agg_states states = make_states(rows, groups, GROUP_COUNT);
    rows->call.function->ops->merge(&states, &in);
    return !in.has_error && cursor_get_remaining(&in) == 0;
}

/* Returns the results of the first `count` groups, one per line. */
static const char *finalize_groups(const test_input *rows, char **groups, size_t count)
{
    sumac_text cells[GROUP_COUNT];
    int64_t words[GROUP_COUNT];
    sumac_agg_results out = {.cells = cells, .words = words, .arena = &arena, .max_cell_bytes = GIB};
    sumac_agg_states states = make_states(rows, groups, count);
    sumac_error err;
    if (!rows->call.function->finalize(&states, &out, &err))
        return "failed";
    const sumac_vector results = {
        .type = aggregate_get_result_type(&rows->call), .cells = cells, .words = words};
    sumac_buffer lines = {};
    for (size_t i = 0; i < count; i++) {
        if (vector_is_null(&results, i))
            buffer_append_text(&lines, TEXT("NULL"));
        else
            vector_format(&results, i, &utc.zone, &lines);
        buffer_append_byte(&lines, '\n');
    }
    sumac_text copy = arena_copy(&arena, (sumac_text){lines.data, lines.len - 1});
    buffer_free(&lines);
    return copy.data;
}

static sumac_text generate_cell(uint64_t *seed, size_t kind_count)
{
    static const char *const edge_cases[] = {
        "1.5",        "1.50",       "01.5",       "-0", "1e40", "-1e-70",
        "2020-02-02", "2020/02/02", "1 Jan 1960", "",   "ash",  "a much longer text than any of the others"};
    switch (random_next_below(seed, kind_count)) {
    case 0:
        return arena_printf(&arena, "%d", (int)random_next_below(seed, 20) - 5);
    case 1:
        return TEXT_NULL;
    case 2:
        return arena_printf(&arena, "%zu.%zu", random_next_below(seed, 1000), random_next_below(seed, 1000));
    case 3:
        return arena_printf(
            &arena, "%.17g",
            ldexp((double)(int64_t)random_next_word(seed), -50 - (int)random_next_below(seed, 30)));
    default:
        return arena_copy(&arena, text_from_string(RANDOM_ITEM(seed, edge_cases)));
    }
}

static sumac_type generate_type(uint64_t *seed, sumac_use use)
{
    static const sumac_type types[] = {TYPE_CELL, TYPE_CELL, TYPE_NUMBER, TYPE_TIME};
    return use == USE_CONDITION ? TYPE_BOOL
           : use == USE_NUMBER  ? TYPE_NUMBER
           : use == USE_TEXT    ? TYPE_TEXT
                                : RANDOM_ITEM(seed, types);
}

static test_input generate_input(const sumac_agg_function *function, uint64_t *seed)
{
    test_input rows =
        create_input(function, "0.3", random_next_below(seed, random_next_below(seed, 10) ? 40 : 12000));
    rows.call.order_count = function->flags & AGG_ACCEPTS_ORDER ? random_next_below(seed, COLUMN_COUNT) : 0;
    for (size_t column_index = 0; column_index < COLUMN_COUNT; column_index++) {
        sumac_type type = generate_type(
            seed, column_index < function->arg_count ? function->uses[column_index] : USE_ORDERING);
        rows.call.types[column_index] = type;
        rows.call.directions[column_index] =
            (sumac_sort_direction){random_next_below(seed, 2), random_next_below(seed, 2)};
        size_t kind_count = 1 + random_next_below(seed, 6);
        for (size_t i = 0; i < rows.row_count; i++)
            rows.cells[column_index][i] = generate_cell(seed, kind_count);
        number_parse_cells(rows.cells[column_index], rows.row_count, NUMBER_STYLE_UNKNOWN,
                           rows.words[column_index], &arena);
        for (size_t i = 0; type == TYPE_BOOL && i < rows.row_count; i++)
            rows.words[column_index][i] = i % 5 ? (int64_t)random_next_below(seed, 2) : WORD_NULL;
        for (size_t i = 0; type == TYPE_TIME && i < rows.row_count; i++)
            rows.words[column_index][i] =
                i % 5 ? ((int64_t)random_next_below(seed, 9) - 4) * TIME_DAY : WORD_NULL;
    }
    for (size_t i = 0; i < rows.row_count; i++)
        rows.group_indexes[i] = random_next_below(seed, 1 + random_next_below(seed, GROUP_COUNT));
    return rows;
}

/* Splits the rows into partial aggregates, and merges random pairs of them until one remains. */
static char **split_and_merge_rows(const test_input *rows, uint64_t *seed)
{
    char **partials[MAX_PARTIALS];
    size_t count = 1 + random_next_below(seed, MAX_PARTIALS);
    for (size_t i = 0, start = 0; i < count; i++) {
        size_t end =
            i + 1 == count ? rows->row_count : start + random_next_below(seed, rows->row_count - start + 1);
        char **updated = create_groups(rows);
        update_groups(rows, updated, start, end);
        partials[i] = create_groups(rows);
        CHECK(merge_groups(rows, partials[i], pack_groups(rows, updated)), "%s rejected its own packed state",
              rows->call.function->name);
        start = end;
    }
    while (count > 1) {
        size_t source_index = random_next_below(seed, count);
        sumac_text packed = pack_groups(rows, partials[source_index]);
        partials[source_index] = partials[--count];
        CHECK(merge_groups(rows, partials[random_next_below(seed, count)], packed),
              "%s rejected a packed state after a merge", rows->call.function->name);
    }
    return partials[0];
}

Test(functions, result_is_independent_of_split_and_merge_order)
{
    uint64_t seed = 1;
    for (size_t function_index = 0; agg_get_function(function_index); function_index++) {
        for (int iteration = 0; iteration < 40; iteration++, arena_reset(&arena)) {
            test_input rows = generate_input(agg_get_function(function_index), &seed);
            char **unsplit = create_groups(&rows);
            update_groups(&rows, unsplit, 0, rows.row_count);
            const char *expected = finalize_groups(&rows, unsplit, GROUP_COUNT);
            const char *actual = finalize_groups(&rows, split_and_merge_rows(&rows, &seed), GROUP_COUNT);
            CHECK(strcmp(actual, expected) == 0, "%s returned\n%.300s\nexpected\n%.300s",
                  agg_get_function(function_index)->name, actual, expected);
            CHECK(strcmp(finalize_groups(&rows, unsplit, GROUP_COUNT), expected) == 0,
                  "finalize of %s modified the state", agg_get_function(function_index)->name);
        }
    }
}

Test(functions, corrupt_state_is_rejected_or_merged_safely)
{
    uint64_t seed = 2;
    for (size_t function_index = 0; agg_get_function(function_index); function_index++) {
        for (int iteration = 0; iteration < 20; iteration++, arena_reset(&arena)) {
            test_input rows = generate_input(agg_get_function(function_index), &seed);
            char **groups = create_groups(&rows);
            update_groups(&rows, groups, 0, rows.row_count);
            sumac_text packed = pack_groups(&rows, groups);
            CHECK(!merge_groups(&rows, create_groups(&rows),
                                (sumac_text){packed.data, random_next_below(&seed, packed.len)}),
                  "%s accepted a truncated state", agg_get_function(function_index)->name);
            for (int mutation = 0; mutation < 10; mutation++) {
                char *bytes = (char *)arena_copy(&arena, packed).data;
                bytes[random_next_below(&seed, packed.len)] = (char)random_next_word(&seed);
                groups = create_groups(&rows);
                if (merge_groups(&rows, groups, (sumac_text){bytes, packed.len}))
                    finalize_groups(&rows, groups, GROUP_COUNT);
            }
        }
    }
}

static const char *compute_aggregate(test_input *rows, const char *name)
{
    rows->call.function = agg_find_function(name);
    char **groups = create_groups(rows);
    update_groups(rows, groups, 0, rows->row_count);
    return finalize_groups(rows, groups, 1);
}

Test(functions, moments_are_exact_for_any_offset)
{
    static const char *const offsets[] = {"0",    "-1e9", "0.12345678901234567", "98765432109876543",
                                          "1e60", "1e-60"};
    constexpr size_t ROW_COUNT = 4000;
    for (size_t i = 0; i < countof(offsets); i++) {
        sumac_number offset;
        number_parse(text_from_string(offsets[i]), NUMBER_STYLE_POINT, &offset, &arena);
        test_input rows = create_input(agg_find_function("corr"), "", ROW_COUNT);
        for (size_t row_index = 0; row_index < ROW_COUNT; row_index++) {
            rows.words[0][row_index] =
                number_add(offset, number_make_narrow(row_index % 2 ? 3 : -3, 1), &arena);
            rows.words[1][row_index] =
                number_subtract(number_make_narrow(row_index % 2 ? -2 : 2, 0), offset, &arena);
        }
        cr_expect_str_eq(compute_aggregate(&rows, "var_pop"), "0.09");
        cr_expect_str_eq(compute_aggregate(&rows, "stddev_pop"), "0.3");
        cr_expect_str_eq(compute_aggregate(&rows, "covar_pop"), "-0.6");
        cr_expect_str_eq(compute_aggregate(&rows, "corr"), "-1");
    }
}

Test(functions, approx_quantile_error_is_at_most_half_a_percent)
{
    uint64_t seed = 3;
    for (int iteration = 0; iteration < 300; iteration++, arena_reset(&arena)) {
        const char *fraction = arena_printf(&arena, "%.2f", (double)(iteration % 101) / 100).data;
        test_input rows =
            create_input(agg_find_function("approx_quantile"), fraction, 1 + random_next_below(&seed, 500));
        for (size_t i = 0; i < rows.row_count; i++) {
            sumac_i128 digits = (sumac_i128)(int64_t)random_next_word(&seed) >> random_next_below(&seed, 64);
            rows.words[0][i] = number_from_i128(digits, (uint32_t)random_next_below(&seed, 70), &arena);
        }
        double exact = strtod(compute_aggregate(&rows, "quantile_disc"), nullptr);
        double approximate = strtod(compute_aggregate(&rows, "approx_quantile"), nullptr);
        CHECK(fabs(approximate - exact) <= fabs(exact) / 200, "approximate %g, exact %g", approximate, exact);
    }
}

Test(functions, cardinality_is_exact_up_to_limit_and_within_one_percent_above)
{
    constexpr size_t EXACT_LIMIT = 1000;
    constexpr int ITERATIONS = 30;
    static const size_t sizes[] = {EXACT_LIMIT + 1, 5000, 40000, 200000};
    uint64_t seed = 4;
    double squared_errors[countof(sizes)] = {};
    for (int iteration = 0; iteration < ITERATIONS; iteration++) {
        sumac_cardinality sketch = {};
        size_t count = 0;
        for (; count < EXACT_LIMIT; count++) {
            CHECK(cardinality_estimate(&sketch) == count, "inexact estimate for %zu hashes", count);
            uint64_t hash = count ? random_next_word(&seed) : 0;
            cardinality_add(&sketch, hash, EXACT_LIMIT, &arena);
            cardinality_add(&sketch, hash, EXACT_LIMIT, &arena);
        }
        CHECK(cardinality_is_exact(&sketch), "the sketch is inexact at EXACT_LIMIT");
        for (size_t i = 0; i < countof(sizes); i++) {
            for (; count < sizes[i]; count++)
                cardinality_add(&sketch, random_next_word(&seed), EXACT_LIMIT, &arena);
            CHECK(!cardinality_is_exact(&sketch) && cardinality_estimate(&sketch) > EXACT_LIMIT,
                  "expected an inexact estimate above EXACT_LIMIT for %zu hashes", count);
            squared_errors[i] += pow((double)cardinality_estimate(&sketch) / (double)count - 1, 2);
        }
    }
    for (size_t i = 0; i < countof(sizes); i++)
        cr_expect_lt(sqrt(squared_errors[i] / ITERATIONS), 0.01, "RMS error %g for %zu hashes",
                     sqrt(squared_errors[i] / ITERATIONS), sizes[i]);
}
