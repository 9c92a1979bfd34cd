/*
 * Runs the steps of a job in one process, without sockets. Every query reads TABLE, regardless of the input
 * that it names.
 */
#include "tests/fuzz/fuzz.h"

#include "common/base/memory.h"
#include "coordinator/job/collect/collector.h"
#include "coordinator/sql/planner/planner.h"
#include "proto/plan_codec.h"
#include "worker/pipeline.h"
#include "worker/scan/schema_inference.h"
#include "worker/shuffle/merge_task.h"

#include <stdio.h>

static const char TABLE[] = "k,g,n,x,t,s,w1,w2\n"
                            "a,1,5,1.50,2024-03-05T14:00:00Z,one,1,2\n"
                            "b,1,-7,0.001,2024-02-29,\"two, \"\"too\"\"\",3,\n"
                            "a,2,0,1e30,1969-12-31 23:59:59.5,\xc3\xa9t\xc3\xa9,,4\n"
                            ",2,,NA,,,5,6\n"
                            "c,10,9223372036854775807,-123456789012345678901234567890.5,9999-12-31,%41_,7,8\n"
                            "a,1,5,2,0001-01-01T00:00:00+02:00,a text that is longer than a short key,9,0\n";

constexpr size_t MEMORY_BYTES = 32 * MIB;
constexpr int SEED = 1;
constexpr size_t EDIT_BYTES = 4;
constexpr size_t ATTEMPT_COUNT = 2;

typedef struct {
    sumac_collector *collector; /* if NULL, every frame is dropped */
    uint64_t attempt_id;
    sumac_text edits;
    sumac_buffer *partials; /* if set, receives a copy of the partials */
} frame_receiver;

/*
 * Each edit encodes an offset, an operation and a byte. Edits for a frame kind other than `kind` are skipped.
 */
static void apply_edits(sumac_text edits, unsigned kind, sumac_buffer *bytes)
{
    for (size_t i = 0; i + EDIT_BYTES <= edits.len && bytes->len; i += EDIT_BYTES) {
        const uint8_t *edit = (const uint8_t *)edits.data + i;
        if (kind != edit[2] / 4 % FRAME_KIND_COUNT && kind != FRAME_KIND_COUNT)
            continue;
        buffer_reserve(bytes, 1);
        size_t offset = (size_t)(edit[0] | edit[1] << 8) % bytes->len;
        char *position = bytes->data + offset;
        if (edit[2] % 4 == 0)
            memmove(position, position + 1, --bytes->len - offset);
        else if (edit[2] % 4 == 1)
            memmove(position + 1, position, bytes->len++ - offset);
        if (edit[2] % 4 != 0)
            *position = (char)edit[3];
    }
}

/* Mutates only the last attempt's frames, so that the merge combines them with valid states. */
static bool deliver_frame(void *context, sumac_frame_kind kind, sumac_buffer *frame, sumac_error *err)
{
    const frame_receiver *self = context;
    if (self->attempt_id == ATTEMPT_COUNT)
        apply_edits(self->edits, kind, frame);
    if (self->partials && kind == FRAME_PARTIAL)
        buffer_append(self->partials, frame->data, frame->len);
    char *unpadded = memcpy(mem_alloc(frame->len), frame->data, frame->len);
    sumac_text bytes = {unpadded, frame->len};
    buffer_free(frame);
    if (self->collector && collector_is_valid_frame(self->collector, kind, bytes))
        return collector_stage_frame(self->collector, self->attempt_id,
                                     (sumac_frame){kind, bytes, free, unpadded}, err);
    free(unpadded);
    REQUIRE(!self->collector || self->edits.len);
    return !self->collector;
}

static bool on_progress(void *context, uint64_t bytes, sumac_error *err)
{
    (void)context, (void)bytes, (void)err;
    return true;
}

static bool scan_table(const sumac_plan *plan, const sumac_slice *slice, frame_receiver *receiver)
{
    sumac_pipeline *pipeline =
        pipeline_new(plan, SEED, MEMORY_BYTES, (sumac_scan_resources){MEMORY_BYTES, P_tmpdir},
                     (sumac_frame_sender){deliver_frame, on_progress, receiver});
    sumac_error err;
    sumac_slice_result scan_result = {};
    bool ok = true;
    while (ok && !scan_result.has_stopped && ++receiver->attempt_id <= ATTEMPT_COUNT) {
        pipeline_begin_attempt(pipeline, receiver->attempt_id);
        ok = pipeline_scan_slice(pipeline, slice, "table", "host", &scan_result, &err) &&
             pipeline_finish_attempt(pipeline, &err) &&
             (!receiver->collector || collector_commit_attempt(receiver->collector, receiver->attempt_id,
                                                               &(sumac_slice_location){"table", 1}, 1, &err));
    }
    pipeline_destroy(&pipeline);
    return ok;
}

static sumac_plan *round_trip_plan(const sumac_plan *plan, sumac_text edits)
{
    sumac_buffer packed = {};
    plan_pack(plan, &packed);
    apply_edits(edits, FRAME_KIND_COUNT, &packed);
    sumac_plan *received = plan_unpack(buffer_get_text(&packed));
    REQUIRE(received || edits.len);
    buffer_free(&packed);
    return received;
}

static void run_merge_task(sumac_plan *plan, const sumac_slice *slice, fuzz_mutations mutations)
{
    plan->finalizes_on_workers = plan->set_count == 1 && !plan->pivot.on_key_count;
    if (plan->has_row_windows)
        plan->exchange =
            (sumac_exchange_plan){.bucket_count = 2, .window_keys = plan->finalize.passes->partition};
    sumac_plan *received = round_trip_plan(plan, mutations.plan_edits);
    sumac_buffer partials = {};
    sumac_error err;
    if (received && scan_table(received, slice,
                               &(frame_receiver){.edits = mutations.frame_edits, .partials = &partials})) {
        sumac_merge_config config = {.plan = received,
                                     .seed = SEED,
                                     .budget_bytes = MEMORY_BYTES,
                                     .temp_dir = P_tmpdir,
                                     .sender = {deliver_frame, on_progress, &(frame_receiver){}}};
        sumac_merge_request request = {.buckets = {0, BUCKET_COUNT},
                                       .is_final = plan_can_finish_buckets(received)};
        REQUIRE(
            merge_task_run(&config, &request, buffer_get_text(&partials), &(sumac_merge_response){}, &err) ||
            mutations.plan_edits.len || mutations.frame_edits.len);
    }
    buffer_free(&partials);
    plan_destroy(&received);
}

static void execute_plan(const sumac_command *command, sumac_plan *plan, const sumac_slice *slice,
                         fuzz_mutations mutations)
{
    const char *temp_dir = P_tmpdir;
    sumac_error err;
    sumac_destination null_destination = {.format = "csv", .path = "/dev/null", .temp_dir = temp_dir};
    sumac_writer *rejects = writer_open(&null_destination, &err);
    null_destination.format = command->destination.format;
    sumac_writer *result = writer_open(&null_destination, &err);
    if (result) {
        plan->encoding = writer_get_encoding(result);
        sumac_plan *received = round_trip_plan(plan, mutations.plan_edits);
        frame_receiver receiver = {.edits = mutations.frame_edits};
        if (!mutations.plan_edits.len)
            receiver.collector =
                collector_new(plan, SEED, &(sumac_resources){MEMORY_BYTES, 1, temp_dir}, result, rejects);
        if (received && scan_table(received, slice, &receiver) && receiver.collector &&
            collector_finish(receiver.collector, MEMORY_BYTES, &err))
            (void)writer_commit(result, &err);
        collector_destroy(&receiver.collector);
        plan_destroy(&received);
    }
    writer_destroy(&result);
    writer_destroy(&rejects);
}

static void plan_and_execute(const sumac_command *command, sumac_source *source, fuzz_mutations mutations,
                             sumac_arena *arena)
{
    sumac_input_schema schema = {};
    sumac_error err;
    bool needs_more;
    if (!infer_input_schema(source, SAMPLE_RAW_SOURCE, "table", &command->input, &schema, &needs_more, arena,
                            &err))
        return;
    sumac_slice slice = {.source = source,
                         .schema = &schema,
                         .start = schema.data_offset,
                         .end = UINT64_MAX,
                         .is_start_exact = true};
    for (const sumac_query *query = command->query; query; query = query_get_subquery(query)) {
        sumac_plan *plan = planner_build_plan(
            query, &command->input, &(sumac_planner_input){.name = "table", .schema = &schema}, 1, &err);
        if (!plan)
            continue;
        sumac_buffer explanation = {};
        planner_explain_plan(query, plan, &explanation);
        buffer_free(&explanation);
        if (mutations.is_shuffled)
            run_merge_task(plan, &slice, mutations);
        else
            execute_plan(command, plan, &slice, mutations);
        plan_destroy(&plan);
    }
}

void fuzz_run_job(sumac_text arguments, fuzz_mutations mutations)
{
    sumac_arena arena = {};
    sumac_command command = {};
    sumac_source *source = source_from_memory(arena_copy(&arena, text_from_string(TABLE)));
    if (fuzz_parse_command(arguments, &command, &arena))
        plan_and_execute(&command, source, mutations, &arena);
    source_close(&source);
    command_free(&command);
    arena_free(&arena);
}
