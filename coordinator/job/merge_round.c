#include "coordinator/job/merge_round.h"

#include "common/exec/partial_frame.h"
#include "proto/plan_codec.h"

/* The most of its own chunks that the coordinator hands to the merge tasks. */
constexpr uint64_t MAX_FORWARDED_BYTES = 16 * MIB;
/* Longer than the interval of pings, so that a later message is not one that was already in flight. */
constexpr uint64_t LIVENESS_DELAY_MS = 250;
/* The key of the zone of all workers that are reachable from other hosts. Any other key is a host ID. */
constexpr uint64_t CLUSTER_ZONE_KEY = 0;

typedef struct {
    sumac_merge_round round;
    uint64_t *zone_keys;
    size_t zone_count;
    sumac_merge_task *tasks;
    size_t task_count, next_task_index;
    bool is_final;
    sumac_stage *consumer; /* NULL if the frames of the tasks are the stage's own */
    uint64_t consumed_row_count;
    size_t *failed_outputs;
    size_t failed_count;
    sumac_arena arena;
} round_state;

static sumac_worker_handle *get_worker(const round_state *self, size_t worker_index)
{
    return phase_get_worker(self->round.stage, worker_index);
}

static uint64_t get_zone_key(const round_state *self, const sumac_worker_handle *worker)
{
    return worker->is_routable && !self->round.is_host_scoped ? CLUSTER_ZONE_KEY : worker->host_id;
}

static size_t find_zone_index(void *context, size_t worker_index)
{
    const round_state *self = context;
    const sumac_worker_handle *worker = get_worker(self, worker_index);
    for (size_t i = 0; i < self->zone_count && worker->can_spill; i++)
        if (self->zone_keys[i] == get_zone_key(self, worker))
            return i;
    return HOST_INDEX_NONE;
}

static void assign_zones(round_state *self)
{
    const sumac_shuffle_map *map = self->round.map;
    for (sumac_shuffle_output *output = map->outputs; output < map->outputs + map->output_count; output++) {
        if (shuffle_output_is_merged(output))
            continue;
        output->zone_index = MIN(find_zone_index(self, output->worker_index), self->zone_count);
        if (output->zone_index == self->zone_count)
            *ARENA_PUSH(&self->arena, self->zone_keys, self->zone_count) =
                get_zone_key(self, get_worker(self, output->worker_index));
    }
}

/* Each task of a join takes one bucket, because the build rows of one fit in a worker. */
static bool is_join(const round_state *self)
{
    return self->round.stage->plan->exchange.join_key_count > 0;
}

static void plan_tasks(round_state *self)
{
    const sumac_shuffle_map *map = self->round.map;
    size_t worker_count, *zone_sizes = ARENA_ARRAY(&self->arena, size_t, self->zone_count);
    const sumac_worker_handle *workers =
        worker_pool_get_workers(self->round.stage->job->worker_pool, &worker_count);
    for (size_t i = 0; i < worker_count; i++) {
        size_t zone_index = find_zone_index(self, i);
        if (workers[i].state == WORKER_ACTIVE && zone_index != HOST_INDEX_NONE)
            zone_sizes[zone_index]++;
    }
    for (size_t zone_index = 0; zone_index < self->zone_count; zone_index++) {
        sumac_merge_task tasks[BUCKET_COUNT];
        size_t count =
            is_join(self)
                ? shuffle_map_plan_tasks(map, zone_index, BUCKET_COUNT, 0, tasks)
                : shuffle_map_plan_tasks(
                      map, zone_index, zone_sizes[zone_index],
                      shuffle_map_get_min_task_bytes(map, zone_index, self->round.min_held_bytes), tasks);
        for (size_t i = 0; i < count; i++)
            *ARENA_PUSH(&self->arena, self->tasks, self->task_count) = tasks[i];
    }
}

/* Returns the IDs of the tables that a final task finishes: exchanged rows, distinct values or groups. */
static sumac_slot_range get_final_tables(const round_state *self)
{
    const sumac_partials *partials = collector_get_partials(self->round.stage->collector);
    size_t source_count = partials->grouping.source_count;
    if (self->round.stage->plan->exchange.bucket_count)
        return (sumac_slot_range){partials_get_rows_table_id(partials), 1};
    return (sumac_slot_range){source_count > 0, MAX(source_count, 1)};
}

/* A task can finish its buckets if it sees all their chunks, and no coarser grouping set needs them. */
static bool can_finish_buckets(const round_state *self)
{
    const sumac_stage *stage = self->round.stage;
    const sumac_partials *partials = collector_get_partials(stage->collector);
    uint64_t own_bytes = 0;
    sumac_slot_range tables = get_final_tables(self);
    for (size_t table_id = tables.first; table_id < tables.first + tables.count; table_id++)
        for (size_t bucket_index = 0; bucket_index < BUCKET_COUNT; bucket_index++)
            own_bytes += spill_store_get_bucket_size(partials->stores[table_id], bucket_index);
    /* A chunk may refer to blocks of the coordinator's spill file. */
    return self->zone_count == 1 && stage->plan->set_count == 1 &&
           own_bytes <= MIN(MAX_FORWARDED_BYTES, stage->job->budget.credit_bytes) &&
           spill_file_get_size(partials->exec.pool->spill) == 0;
}

typedef struct {
    const sumac_partials *partials;
    sumac_frame_writer writer;
    size_t bucket_index;
} chunk_copier;

[[nodiscard]] static bool copy_committed_chunk(void *context, uint64_t attempt_index, sumac_text chunk,
                                               bool is_persistent, sumac_error *err)
{
    (void)is_persistent;
    chunk_copier *copier = context;
    return copier->partials->exec.attempt_statuses[attempt_index] != ATTEMPT_COMMITTED ||
           frame_writer_add_chunk(&copier->writer, copier->bucket_index, chunk, err);
}

/* Returns the coordinator's chunks that a final task over `buckets` needs, or NULL on failure. */
[[nodiscard]] static sumac_payload *pack_own_chunks(const round_state *self, sumac_bucket_range buckets,
                                                    sumac_error *err)
{
    const sumac_partials *partials = collector_get_partials(self->round.stage->collector);
    chunk_copier copier = {.partials = partials};
    bool ok = true;
    sumac_slot_range tables = get_final_tables(self);
    for (size_t table_id = tables.first; table_id < tables.first + tables.count; table_id++) {
        copier.writer.table_id = (uint32_t)table_id;
        for (copier.bucket_index = buckets.first; ok && copier.bucket_index < buckets.end;
             copier.bucket_index++)
            ok = spill_store_read_bucket(partials->stores[table_id], copier.bucket_index,
                                         copy_committed_chunk, &copier, err);
    }
    sumac_payload *payload = ok ? payload_from_buffer(&copier.writer.frame) : nullptr;
    buffer_free(&copier.writer.frame);
    return payload;
}

static void clear_own_chunks(const round_state *self, sumac_bucket_range buckets)
{
    const sumac_partials *partials = collector_get_partials(self->round.stage->collector);
    sumac_slot_range tables = get_final_tables(self);
    for (size_t table_id = tables.first; table_id < tables.first + tables.count; table_id++)
        for (size_t bucket_index = buckets.first; bucket_index < buckets.end; bucket_index++)
            spill_store_clear_bucket(partials->stores[table_id], bucket_index);
}

[[nodiscard]] static sumac_next_status create_next_task(void *context, sumac_work_item *work,
                                                        sumac_error *err)
{
    round_state *self = context;
    if (self->next_task_index == self->task_count)
        return NEXT_END;
    sumac_merge_task task = self->tasks[work->first_index = self->next_task_index++];
    const sumac_shuffle_map *map = self->round.map;
    work->task.host_index = task.zone_index;
    for (size_t i = 0; i < map->output_count; i++)
        if (shuffle_output_is_in_task(&map->outputs[i], task))
            work->task.cost_bytes +=
                map->outputs[i].size_bytes * (size_t)(task.buckets.end - task.buckets.first) / BUCKET_COUNT;
    if (self->consumer)
        work->partition_index = self->consumer->partition_count++;
    return !self->is_final || (work->block.records = pack_own_chunks(self, task.buckets, err)) ? NEXT_READY
                                                                                               : NEXT_FAILED;
}

/* Lists one source for each holder. The endpoint of a holder that was lost in this round is empty. */
static void list_sources(const round_state *self, sumac_merge_task task, sumac_merge_request *request,
                         sumac_arena *arena)
{
    const sumac_shuffle_map *map = self->round.map;
    size_t worker_count;
    const sumac_worker_handle *workers =
        worker_pool_get_workers(self->round.stage->job->worker_pool, &worker_count);
    sumac_merge_source **sources = ARENA_ARRAY(arena, sumac_merge_source *, worker_count);
    request->sources = ARENA_ARRAY(arena, sumac_merge_source, worker_count);
    for (size_t i = 0; i < map->output_count; i++) {
        const sumac_shuffle_output *output = &map->outputs[i];
        if (!shuffle_output_is_in_task(output, task))
            continue;
        sumac_merge_source *source = sources[output->worker_index];
        if (!source) {
            source = sources[output->worker_index] = &request->sources[request->source_count++];
            source->endpoint =
                workers[output->worker_index].state == WORKER_ACTIVE ? self->round.endpoints[i] : "";
        }
        *ARENA_PUSH(arena, source->attempt_ids, source->attempt_count) = output->attempt_id;
    }
}

[[nodiscard]] static bool build_consumer_request(sumac_stage *consumer, const sumac_work_item *work,
                                                 sumac_message *message, sumac_error *err)
{
    const sumac_partitioned_input *partitioned = &consumer->partitioned_input;
    if (partitioned->scan &&
        !partitioned->load_partition(partitioned->context, consumer->plan, message->merge.buckets.first, err))
        return false;
    sumac_buffer packed = {};
    plan_pack(consumer->plan, &packed);
    message->merge.consumer = (sumac_consumer_request){
        arena_copy(&message->arena, buffer_get_text(&packed)),
        catalog_get_entry(&consumer->catalog, 0)->packed_schema, consumer->seed, work->partition_index};
    buffer_free(&packed);
    return true;
}

[[nodiscard]] static bool build_request(void *context, const sumac_work_item *work,
                                        const sumac_scheduler_action *assignment, sumac_message *message,
                                        sumac_error *err)
{
    (void)assignment;
    const round_state *self = context;
    sumac_merge_task task = self->tasks[work->first_index];
    message->merge = (sumac_merge_request){.buckets = task.buckets, .is_final = self->is_final};
    list_sources(self, task, &message->merge, &message->arena);
    return !self->consumer || build_consumer_request(self->consumer, work, message, err);
}

/* Returns the index of the task's output with `attempt_id`, or SIZE_MAX. */
static size_t find_output_index(const round_state *self, const sumac_work_item *work, uint64_t attempt_id)
{
    const sumac_shuffle_map *map = self->round.map;
    for (size_t i = 0; i < map->output_count; i++)
        if (map->outputs[i].attempt_id == attempt_id &&
            shuffle_output_is_in_task(&map->outputs[i], self->tasks[work->first_index]))
            return i;
    return SIZE_MAX;
}

static bool is_valid_response(void *context, const sumac_work_item *work, const sumac_task_response *response)
{
    return !response->merge.has_failed_source ||
           find_output_index(context, work, response->merge.failed_attempt_id) != SIZE_MAX;
}

[[nodiscard]] static bool commit_task(void *context, const sumac_work_item *work,
                                      const sumac_scheduler_action *action, sumac_error *err)
{
    round_state *self = context;
    const sumac_stage *stage = self->round.stage;
    const sumac_merge_response *response = &work->response_message.response.merge;
    stage->job->stats.shuffle_bytes += response->shuffle_bytes;
    if (response->has_failed_source) {
        collector_discard_attempt((self->consumer ? self->consumer : stage)->collector, action->attempt_id);
        stage->job->stats.retry_count++;
        *ARENA_PUSH(&self->arena, self->failed_outputs, self->failed_count) =
            find_output_index(self, work, response->failed_attempt_id);
        return true;
    }
    sumac_merge_task task = self->tasks[work->first_index];
    if (self->is_final)
        clear_own_chunks(self, task.buckets);
    collector_commit_partials(
        stage->collector, action->attempt_id,
        (sumac_grouping_stats){response->group_count, response->group_count, response->diagnostics});
    shuffle_map_commit_task(self->round.map, task);
    if (!self->consumer)
        return true;
    sumac_slice_location location = {catalog_get_entry(&self->consumer->catalog, 0)->input.name,
                                     self->consumed_row_count};
    self->consumed_row_count += response->consumed_row_count;
    return collector_commit_attempt(self->consumer->collector, action->attempt_id, &location, 1, err);
}

static void format_task_name(void *context, const sumac_work_item *work, sumac_buffer *out)
{
    sumac_bucket_range buckets = ((const round_state *)context)->tasks[work->first_index].buckets;
    buffer_printf(out, "the merge of hash buckets %d to %d", buckets.first, buckets.end - 1);
}

/* Waits until the holder of each failed output is dropped, or until one proves to be alive. */
[[nodiscard]] static bool find_unreachable_output(const round_state *self, size_t *output_index,
                                                  sumac_error *err)
{
    sumac_worker_pool *worker_pool = self->round.stage->job->worker_pool;
    uint64_t proof_ms = worker_pool_get_time_ms(worker_pool) + LIVENESS_DELAY_MS;
    for (size_t i = 0; i < self->failed_count;) {
        const sumac_worker_handle *holder =
            get_worker(self, self->round.map->outputs[self->failed_outputs[i]].worker_index);
        if (holder->state != WORKER_ACTIVE) {
            i++;
            continue;
        }
        if (holder->last_message_ms >= proof_ms) {
            *output_index = self->failed_outputs[i];
            break;
        }
        sumac_worker_event event;
        bool ok = worker_pool_wait_for_event(worker_pool, &event, err);
        message_free(&event.message);
        if (!ok)
            return false;
    }
    return true;
}

bool merge_round_run(const sumac_merge_round *round, size_t *unreachable_index, sumac_error *err)
{
    sumac_phase phase = {.request_kind = MESSAGE_MERGE,
                         .tasks_per_worker = BUCKET_COUNT,
                         .create_next_task = create_next_task,
                         .build_request = build_request,
                         .is_valid_response = is_valid_response,
                         .commit_task = commit_task,
                         .format_task_name = format_task_name,
                         .find_zone_index = find_zone_index};
    round_state self = {.round = *round};
    assign_zones(&self);
    plan_tasks(&self);
    self.is_final = can_finish_buckets(&self);
    if (round->stage->consumer && (self.is_final || is_join(&self))) {
        self.consumer = round->stage->consumer;
        phase.collector = self.consumer->collector;
    }
    *unreachable_index = SIZE_MAX;
    bool ok =
        phase_run(round->stage, &phase, &self, err) && find_unreachable_output(&self, unreachable_index, err);
    arena_free(&self.arena);
    return ok;
}
