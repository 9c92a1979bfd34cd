#include "coordinator/job/shuffle.h"

#include "common/base/memory.h"
#include "common/base/sysinfo.h"
#include "coordinator/job/merge_round.h"
#include "coordinator/output/report.h"
#include "coordinator/workers/remote.h"

/* A smaller partial costs the coordinator less than the messages of a shuffle would. */
constexpr uint64_t DEFAULT_MIN_HELD_BYTES = 64 * KIB;
/* Windows are exchanged for an input of at least this many times the smallest held partial. */
constexpr uint64_t MIN_EXCHANGE_RATIO = 1024;
/* An output that was lost this often goes to the coordinator, so that the job ends despite any failures. */
constexpr unsigned MAX_OUTPUT_LOSSES = 3;

/* The workers that can fetch from one another. It narrows whenever a live holder is unreachable. */
typedef enum : uint8_t { SCOPE_CLUSTER, SCOPE_HOST, SCOPE_NONE } shuffle_scope;

struct sumac_shuffle {
    sumac_stage *stage;
    uint64_t min_held_bytes;
    shuffle_scope scope;
    sumac_shuffle_map map;
    sumac_work_item *scans; /* by output index: the task that repeats the scan */
    const char **endpoints; /* by output index */
    size_t scan_count, endpoint_count;
    sumac_arena arena;

    /* Used only while scans are repeated. */
    const sumac_phase *scan_phase;
    void *scan_context;
    size_t next_output_index;
};

static uint64_t read_min_held_bytes(void)
{
    const char *setting = getenv("SUMAC_SHUFFLE_BYTES");
    return setting ? strtoul(setting, nullptr, 10) : DEFAULT_MIN_HELD_BYTES;
}

bool shuffle_can_exchange_rows(const sumac_job_context *job)
{
    return remote_is_enabled(job->options) && !job->budget.max_local_workers && !job->command->is_explain &&
           read_min_held_bytes();
}

/* A pivot and windows need all groups; coarser grouping sets and DISTINCT need other buckets. */
static bool can_finalize_groups(const sumac_plan *plan)
{
    bool can_finalize = plan_has_groups(plan) && plan->set_count == 1 && !plan->pivot.on_key_count &&
                        !plan->finalize.pass_count;
    for (size_t i = 0; i < plan->aggregate_count; i++)
        can_finalize &= !plan->aggregates[i].is_distinct;
    return can_finalize;
}

bool shuffle_can_feed_consumer(const sumac_plan *plan)
{
    bool can_feed = (can_finalize_groups(plan) || plan->has_row_windows) && plan->finalize.is_unsorted;
    for (size_t i = 0; i < plan->output_count; i++) /* whether such a field exists is known after the scan */
        can_feed &= plan->outputs[i].field.role != ROLE_HIDDEN;
    return can_feed;
}

static bool partitions_by(const sumac_window_pass *pass, sumac_expr expr)
{
    for (size_t i = 0; i < pass->partition.count; i++)
        if (pass->partition.items[i].expr == expr)
            return true;
    return false;
}

static sumac_window_operands find_common_partition_keys(sumac_plan *plan)
{
    const sumac_finalize_plan *finalize = &plan->finalize;
    sumac_window_operands keys = {};
    for (size_t i = 0; finalize->pass_count && i < finalize->passes->partition.count; i++) {
        sumac_window_operand key = finalize->passes->partition.items[i];
        bool is_common = true;
        for (size_t pass_index = 1; pass_index < finalize->pass_count; pass_index++)
            is_common &= partitions_by(&finalize->passes[pass_index], key.expr);
        if (is_common)
            *ARENA_PUSH(&plan->arena, keys.items, keys.count) = key;
    }
    return keys;
}

/* Without a consumer, a filter or a limit, the coordinator must receive and sort every row anyway. */
static bool should_exchange_windows(const sumac_stage *stage)
{
    const sumac_plan *plan = stage->plan;
    if (!plan->has_row_windows || !shuffle_can_exchange_rows(stage->job) ||
        !(stage->consumer || plan->finalize.having != EXPR_NONE || plan->limit != LIMIT_NONE))
        return false;
    uint64_t input_bytes = 0;
    for (size_t i = 0; i < stage->catalog.count; i++)
        input_bytes += catalog_get_entry(&stage->catalog, i)->input.size;
    return input_bytes / MIN_EXCHANGE_RATIO >= read_min_held_bytes();
}

void shuffle_prepare_plan(sumac_stage *stage)
{
    sumac_plan *plan = stage->plan;
    plan->exchange = stage->exchange;
    if (should_exchange_windows(stage) &&
        (plan->exchange.window_keys = find_common_partition_keys(plan)).count) {
        plan->exchange.bucket_count = BUCKET_COUNT;
        plan->exchange.seed = sysinfo_get_random();
    }
    plan->finalizes_on_workers = plan->exchange.window_keys.count ||
                                 (remote_is_enabled(stage->job->options) && can_finalize_groups(plan));
}

sumac_shuffle *shuffle_new(sumac_stage *stage)
{
    const sumac_plan *plan = stage->plan;
    /* A partitioned input is scanned several times, so no scan has all chunks of a bucket. */
    if (!remote_is_enabled(stage->job->options) || stage->cache || stage->partitioned_input.scan ||
        !(plan_has_groups(plan) || plan->exchange.bucket_count))
        return nullptr;
    sumac_shuffle *self = MEM_NEW(sumac_shuffle);
    self->stage = stage;
    /* Probe rows at the coordinator cost a scan for each partition, however few they are. */
    self->min_held_bytes = plan->exchange.join_key_count ? 1 : read_min_held_bytes();
    return self;
}

void shuffle_destroy(sumac_shuffle **shuffle)
{
    if (!*shuffle)
        return;
    shuffle_map_free(&(*shuffle)->map);
    arena_free(&(*shuffle)->arena);
    free(*shuffle);
    *shuffle = nullptr;
}

uint64_t shuffle_get_min_held_bytes(const sumac_shuffle *self)
{
    return self->min_held_bytes;
}

static const char *copy_endpoint(sumac_shuffle *self, const sumac_task_response *response)
{
    return response->held_bytes ? arena_printf(&self->arena, "%.255s", response->peer_endpoint).data : "";
}

void shuffle_add_scan(sumac_shuffle *self, const sumac_work_item *work, const sumac_scheduler_action *commit)
{
    const sumac_task_response *response = &work->response_message.response;
    sumac_work_item *scan = ARENA_PUSH(&self->arena, self->scans, self->scan_count);
    *scan = (sumac_work_item){.task = work->task,
                              .first_index = work->first_index,
                              .count = work->count,
                              .partition_index = work->partition_index,
                              .output_index = self->map.output_count};
    if (scan->task.is_chained) /* the commit confirmed its first record */
        scan->task.start = response->spans[0].start;
    scan->task.is_chained = false;
    *ARENA_PUSH(&self->arena, self->endpoints, self->endpoint_count) = copy_endpoint(self, response);
    shuffle_map_add_output(&self->map, commit->worker_index, commit->attempt_id, response->held_bytes);
    size_t bucket_count = self->stage->plan->exchange.bucket_count;
    if (bucket_count)
        bucket_set_add_range(&self->map.outputs[scan->output_index].merged_buckets,
                             (sumac_bucket_range){(uint16_t)bucket_count, BUCKET_COUNT});
}

[[nodiscard]] static sumac_next_status create_next_rescan(void *context, sumac_work_item *work,
                                                          sumac_error *err)
{
    (void)err;
    sumac_shuffle *self = context;
    while (self->next_output_index < self->map.output_count) {
        size_t output_index = self->next_output_index++;
        if (self->map.outputs[output_index].is_lost) {
            *work = self->scans[output_index];
            return NEXT_READY;
        }
    }
    return NEXT_END;
}

static bool may_hold_output(const sumac_shuffle *self, size_t output_index)
{
    return self->scope != SCOPE_NONE && self->map.outputs[output_index].loss_count < MAX_OUTPUT_LOSSES;
}

[[nodiscard]] static bool build_rescan_request(void *context, const sumac_work_item *work,
                                               const sumac_scheduler_action *assignment,
                                               sumac_message *message, sumac_error *err)
{
    const sumac_shuffle *self = context;
    if (!self->scan_phase->build_request(self->scan_context, work, assignment, message, err))
        return false;
    message->request.merged_buckets = self->map.outputs[work->output_index].merged_buckets;
    if (!may_hold_output(self, work->output_index))
        message->request.min_held_bytes = 0;
    return true;
}

static bool is_valid_rescan_response(void *context, const sumac_work_item *work,
                                     const sumac_task_response *response)
{
    const sumac_shuffle *self = context;
    return self->scan_phase->is_valid_response(self->scan_context, work, response) &&
           (!response->held_bytes || may_hold_output(self, work->output_index));
}

static void format_rescan_name(void *context, const sumac_work_item *work, sumac_buffer *out)
{
    const sumac_shuffle *self = context;
    self->scan_phase->format_task_name(self->scan_context, work, out);
}

/* The first scan's statistics and rejects are already committed. */
[[nodiscard]] static bool commit_rescan(void *context, const sumac_work_item *work,
                                        const sumac_scheduler_action *action, sumac_error *err)
{
    sumac_shuffle *self = context;
    const sumac_task_response *response = &work->response_message.response;
    if (response->has_stopped) {
        sumac_buffer name = {};
        format_rescan_name(self, work, &name);
        sumac_fail(err, SUMAC_EDATA, "Run the job again, on inputs that do not change.",
                   "a worker was lost, and its input could not be read again: %.*s", (int)name.len,
                   name.data);
        buffer_free(&name);
        return false;
    }
    collector_commit_partials(self->stage->collector, action->attempt_id, (sumac_grouping_stats){});
    self->stage->job->stats.retry_count++;
    self->endpoints[work->output_index] = copy_endpoint(self, response);
    shuffle_map_replace_output(&self->map, work->output_index, action->worker_index, action->attempt_id,
                               response->held_bytes);
    return true;
}

[[nodiscard]] static bool repeat_lost_scans(sumac_shuffle *self, sumac_error *err)
{
    sumac_phase phase = {.request_kind = MESSAGE_SCAN,
                         .tasks_per_worker = self->scan_phase->tasks_per_worker,
                         .create_next_task = create_next_rescan,
                         .build_request = build_rescan_request,
                         .is_valid_response = is_valid_rescan_response,
                         .commit_task = commit_rescan,
                         .format_task_name = format_rescan_name};
    self->next_output_index = 0;
    return phase_run(self->stage, &phase, self, err);
}

[[nodiscard]] static bool run_merge_round(sumac_shuffle *self, sumac_error *err)
{
    sumac_merge_round round = {self->stage, &self->map, self->endpoints, self->scope == SCOPE_HOST,
                               self->min_held_bytes};
    size_t unreachable_index;
    if (!merge_round_run(&round, &unreachable_index, err))
        return false;
    if (unreachable_index != SIZE_MAX)
        report_note("workers cannot reach %s at %s, so %s",
                    phase_get_worker(self->stage, self->map.outputs[unreachable_index].worker_index)->host,
                    self->endpoints[unreachable_index],
                    ++self->scope == SCOPE_HOST ? "each host combines its own partials"
                                                : "the coordinator merges all partials");
    return true;
}

bool shuffle_run(sumac_shuffle *self, const sumac_phase *scan_phase, void *scan_context, sumac_error *err)
{
    self->scan_phase = scan_phase;
    self->scan_context = scan_context;
    for (;;) {
        bool has_lost = false, is_merged = true;
        for (size_t i = 0; i < self->map.output_count; i++) {
            const sumac_shuffle_output *output = &self->map.outputs[i];
            const sumac_worker_handle *holder = phase_get_worker(self->stage, output->worker_index);
            if (shuffle_output_is_merged(output))
                continue;
            if (!output->is_lost &&
                (holder->state != WORKER_ACTIVE || !holder->can_spill || self->scope == SCOPE_NONE))
                shuffle_map_lose_worker(&self->map, output->worker_index);
            has_lost |= output->is_lost;
            is_merged = false;
        }
        if (is_merged)
            return true;
        if (!(has_lost ? repeat_lost_scans : run_merge_round)(self, err))
            return false;
    }
}
