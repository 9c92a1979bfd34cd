#include "proto/message.h"
#include "proto/plan_codec.h"
#include "proto/version.h"

#include <criterion/criterion.h>
#include <stdlib.h>

static sumac_message make_full_message(sumac_message_kind kind)
{
    static sumac_error error = {SUMAC_ELIMIT, "too wide", "", "Narrow it."};
    static const char *patterns[] = {"logs/*.gz", ""};
    static sumac_input_part parts[] = {{{INPUT_S3, "a b", "s3://b/a b", 1 << 30, -5, 7, UINT64_MAX, "etag"},
                                        3,
                                        ACCESS_SHARED_FILE,
                                        99,
                                        4096,
                                        {"\0\1", 2},
                                        true}};
    static sumac_text texts[] = {{"n/a", 3}, {"", 0}};
    static sumac_zone_period periods[] = {{INT64_MIN, -18000}};
    static sumac_scan_span spans[] = {{1, 2, 3, 4, 5}};
    static sumac_cache_check_result check_results[] = {{true, {7, 8}}};
    static uint64_t attempt_ids[] = {4, 9};
    static sumac_merge_source sources[] = {{"tcp://127.0.0.1:1", attempt_ids, 2}};
    static bool matches[] = {true, false};
    sumac_input_options options = {.format = FORMAT_REGEX,
                                   .pattern = "(?<a>.)",
                                   .delimiter = '\xa7',
                                   .null_tokens = texts,
                                   .null_token_count = 2,
                                   .year = 1999,
                                   .time_rules = {{periods, 1}, "%d", 12}};
    return (sumac_message){
        .kind = kind,
        .attempt_id = 41,
        .byte_count = 4096,
        .frame_kind = FRAME_SCAN_STATS,
        .hello = {sumac_version, "web1", 77, 8, 12345, true, true},
        .disconnect_reason = DISCONNECT_REJECTED,
        .job_parameters = {UINT64_MAX, GIB},
        .fetch = {1, 2, 3, 0, 9},
        .request =
            {patterns, 2, parts, 1, options, true, 99, 6, "web1", 100, UINT64_MAX, true, 64, {{1, 2, 3, 4}}},
        .response = {parts,
                     1,
                     matches,
                     2,
                     texts,
                     2,
                     texts,
                     1,
                     check_results,
                     1,
                     spans,
                     1,
                     true,
                     70,
                     "tcp://127.0.0.1:1",
                     {1, 2, 3, 8, true, 4}},
        .merge = {{3, 256}, sources, 1, true, {TEXT("plan"), TEXT("schema"), 5, 6}},
        .page = {9, attempt_ids, 2, {0, 16}, {1, 15, 1, 7}, true},
        .error = &error};
}

static sumac_buffer pack_sample_message(sumac_message_kind kind)
{
    sumac_message message = make_full_message(kind);
    sumac_buffer bytes = {};
    message_pack(&message, &bytes);
    return bytes;
}

static bool unpack_message(sumac_text bytes, sumac_message *message)
{
    *message = (sumac_message){.payload = payload_copy(TEXT(""))};
    return message_unpack(bytes, message);
}

static bool is_valid_message(sumac_text bytes)
{
    sumac_message message;
    bool is_valid = unpack_message(bytes, &message);
    message_free(&message);
    return is_valid;
}

Test(message, every_kind_repacks_to_identical_bytes)
{
    for (sumac_message_kind kind = 0; kind < MESSAGE_KIND_COUNT; kind++) {
        sumac_buffer bytes = pack_sample_message(kind), repacked = {};
        sumac_message message;
        cr_assert(unpack_message(buffer_get_text(&bytes), &message), "kind %d", kind);
        message_pack(&message, &repacked);
        cr_assert(message.kind == kind && text_equal(buffer_get_text(&bytes), buffer_get_text(&repacked)));
        message_free(&message);
        buffer_free(&bytes);
        buffer_free(&repacked);
    }
}

Test(message, round_trip_preserves_values)
{
    sumac_buffer bytes = pack_sample_message(MESSAGE_INFER_SCHEMA);
    sumac_message message;
    cr_assert(unpack_message(buffer_get_text(&bytes), &message));
    const sumac_input_part *part = message.request.parts;
    const sumac_input_options *options = &message.request.options;
    cr_assert_str_eq(part->input.location, "s3://b/a b");
    cr_assert(part->input.mtime_ns == -5 && part->input.inode == UINT64_MAX &&
              text_equal(part->packed_schema, TEXT("\0\1")));
    cr_assert(options->delimiter == '\xa7' && options->encoding == nullptr &&
              !text_is_null(options->null_tokens[1]));
    cr_assert(options->time_rules.zone.periods[0].start == INT64_MIN &&
              options->time_rules.zone.periods[0].offset == -18000);
    message_free(&message);
    buffer_free(&bytes);
}

Test(message, rejects_truncated_input_and_trailing_bytes)
{
    for (sumac_message_kind kind = MESSAGE_DISCONNECT; kind < MESSAGE_KIND_COUNT; kind++) {
        sumac_buffer bytes = pack_sample_message(kind);
        for (size_t len = 0; len < bytes.len; len++)
            cr_assert_not(is_valid_message((sumac_text){bytes.data, len}), "kind %d, %zu bytes", kind, len);
        buffer_append_byte(&bytes, 0);
        cr_assert_not(is_valid_message(buffer_get_text(&bytes)));
        buffer_free(&bytes);
    }
}

Test(message, oversized_count_allocates_nothing)
{
    const char huge_list[] = {MESSAGE_LIST, 1, '\xce', 0x10, 0, 0, 0},
               huge_array[] = {MESSAGE_LIST, 1, '\xdd', 0x10, 0, 0, 0};
    sumac_message message;
    cr_assert_not(unpack_message((sumac_text){huge_list, sizeof huge_list}, &message));
    cr_assert_eq(message.arena.total_bytes, 0);
    message_free(&message);
    cr_assert_not(is_valid_message((sumac_text){huge_array, sizeof huge_array}));
}

Test(message, corrupted_message_is_rejected_or_round_trips)
{
    unsigned short rng_state[3] = {1, 2, 3};
    size_t rejected_count = 0, unstable_count = 0;
    for (int round = 0; round < 20000; round++) {
        sumac_buffer bytes = pack_sample_message((sumac_message_kind)(round % MESSAGE_KIND_COUNT)),
                     repacked = {};
        bytes.data[(size_t)nrand48(rng_state) % bytes.len] = (char)nrand48(rng_state);
        sumac_message message;
        if (unpack_message(buffer_get_text(&bytes), &message)) {
            message_pack(&message, &repacked);
            unstable_count += !is_valid_message(buffer_get_text(&repacked));
        } else {
            rejected_count++;
        }
        message_free(&message);
        buffer_free(&bytes);
        buffer_free(&repacked);
    }
    cr_assert(rejected_count > 5000 && unstable_count == 0);
}

Test(message, hello_from_another_version_ignores_trailing_fields)
{
    sumac_message message;
    cr_assert(unpack_message(TEXT("\0\xc4\0039.9\xc4\004web1\xdd\xff"), &message));
    cr_assert_str_eq(message.hello.version, "9.9");
    cr_assert_str_eq(message.hello.host, "web1");
    message_free(&message);
}

/* Returns a plan that computes sum(v) grouped by k. */
static sumac_plan *make_sample_plan(void)
{
    sumac_plan *plan = plan_new();
    sumac_error err;
    ARENA_PUSH(&plan->arena, plan->columns, plan->column_count)->name = TEXT("k");
    ARENA_PUSH(&plan->arena, plan->columns, plan->column_count)->name = TEXT("v");
    *ARENA_PUSH(&plan->arena, plan->keys, plan->key_count) =
        expr_pool_add_column(plan->exprs, 0, TYPE_CELL, TEXT("k"), (sumac_type_hints){});
    sumac_aggregate *sum = ARENA_PUSH(&plan->arena, plan->aggregates, plan->aggregate_count);
    *sum = (sumac_aggregate){.function = agg_find_function("sum"),
                             .types = {TYPE_NUMBER},
                             .filter = EXPR_NONE,
                             .parameter = TEXT_NULL};
    cr_assert(expr_pool_convert_for_use(
        plan->exprs, expr_pool_add_column(plan->exprs, 1, TYPE_CELL, TEXT("v"), (sumac_type_hints){}),
        USE_NUMBER, &sum->args[0], &err));
    *ARENA_PUSH(&plan->arena, plan->sets, plan->set_count) = 1;
    return plan;
}

/* Packs and destroys `plan`, and returns the unpacked copy. */
static sumac_plan *round_trip_plan(sumac_plan *plan)
{
    sumac_buffer bytes = {};
    plan_pack(plan, &bytes);
    plan_destroy(&plan);
    plan = plan_unpack(buffer_get_text(&bytes));
    buffer_free(&bytes);
    return plan;
}

Test(plan, round_trip_preserves_fields)
{
    sumac_plan *plan = round_trip_plan(make_sample_plan());
    cr_assert_not_null(plan);
    cr_assert(text_equal(plan->columns[1].name, TEXT("v")) && plan->sets[0] == 1 &&
              plan->limit == LIMIT_NONE);
    cr_assert(plan->aggregates[0].function == agg_find_function("sum") &&
              text_is_null(plan->aggregates[0].parameter));
    cr_assert_eq(expr_pool_get_type(plan->exprs, plan->aggregates[0].args[0]), TYPE_NUMBER);
    plan_destroy(&plan);
}

Test(plan, rejects_invalid_index_type_or_modifier)
{
    sumac_plan *plans[11];
    for (size_t i = 0; i < countof(plans); i++)
        plans[i] = make_sample_plan();
    plans[0]->keys[0] = 500;
    plans[1]->where = plans[1]->keys[0];
    plans[2]->aggregates[0].args[0] = plans[2]->keys[0];
    plans[3]->sets[0] = 2;
    plans[4]->column_count = 1;
    plans[5]->pivot.on_key_count = 2;
    *ARENA_PUSH(&plans[6]->arena, plans[6]->operators, plans[6]->operator_count) =
        (sumac_operator_plan){.input_columns = (uint32_t[]){2}, .input_count = 1};
    plans[7]->columns[0].kind = COLUMN_DERIVED;
    plans[8]->aggregates[0] = (sumac_aggregate){
        .function = agg_find_function("count_star"), .filter = EXPR_NONE, .is_distinct = true};
    plans[9]->aggregates[0].order_count = 1;
    plans[9]->aggregates[0].args[1] = plans[9]->aggregates[0].args[0];
    plans[9]->aggregates[0].types[1] = TYPE_NUMBER;
    plans[10]->aggregates[0].function = agg_find_function("mode");
    for (size_t i = 0; i < countof(plans); i++)
        cr_assert_null(round_trip_plan(plans[i]), "plan %zu", i);
}
