/*
 * Seeded simulations of whole shuffles, over the scheduler and the shuffle map. A tenth of the workers die at
 * random times, with the outputs that they hold, and are replaced.
 */
#include "common/base/memory.h"
#include "coordinator/schedule/scheduler.h"
#include "coordinator/schedule/shuffle_map.h"
#include "tests/unit/random.h"

#include <criterion/criterion.h>

constexpr uint64_t STEP_MS = 50;
constexpr uint64_t OUTPUT_BYTES = 16 * MIB;
constexpr uint64_t FAULT_PERIOD_MS = 4000;

typedef struct {
    sumac_scheduler_action request;
    bool is_busy, is_lost;
    uint64_t due_ms, death_ms;
    size_t host_index;
} model_worker;

typedef struct {
    size_t partition_index; /* of a scan */
    sumac_merge_task merge;
    bool has_failed_source;
} model_task;

typedef struct {
    uint64_t random_state, now_ms, next_attempt_id;
    model_worker *workers;
    size_t worker_count, worker_capacity, host_count, lost_worker_count;
    sumac_shuffle_map map;
    uint8_t (*merge_counts)[BUCKET_COUNT]; /* by partition */
    size_t rescan_count, failed_merge_count;

    /* The current phase. */
    sumac_scheduler *scheduler;
    bool is_merging, is_host_scoped;
    size_t ended_count;
} simulation_state;

static size_t get_zone_index(const simulation_state *self, size_t worker_index)
{
    return self->is_merging && self->is_host_scoped ? self->workers[worker_index].host_index : 0;
}

static void commit_scan(simulation_state *self, const sumac_scheduler_action *action)
{
    size_t index = ((const model_task *)action->work)->partition_index;
    if (index == self->map.output_count) {
        shuffle_map_add_output(&self->map, action->worker_index, action->attempt_id, OUTPUT_BYTES);
        return;
    }
    cr_assert(self->map.outputs[index].is_lost);
    self->rescan_count++;
    shuffle_map_replace_output(&self->map, index, action->worker_index, action->attempt_id, OUTPUT_BYTES);
}

static void commit_merge(simulation_state *self, const model_task *task)
{
    self->failed_merge_count += task->has_failed_source;
    if (task->has_failed_source)
        return;
    for (size_t i = 0; i < self->map.output_count; i++)
        for (size_t bucket_index = task->merge.buckets.first; bucket_index < task->merge.buckets.end;
             bucket_index++)
            self->merge_counts[i][bucket_index] +=
                shuffle_output_is_in_task(&self->map.outputs[i], task->merge);
    shuffle_map_commit_task(&self->map, task->merge);
}

static void send_event(simulation_state *self, sumac_scheduler_event event)
{
    event.now_ms = self->now_ms;
    sumac_scheduler_actions actions = scheduler_handle_event(self->scheduler, event);
    for (const sumac_scheduler_action *action = actions.items; action < actions.items + actions.count;
         action++) {
        if (action->kind == ACTION_ASSIGN) {
            model_worker *worker = &self->workers[action->worker_index];
            worker->request = *action;
            worker->is_busy = true;
            worker->due_ms = self->now_ms + 20 + random_next_below(&self->random_state, 400);
            self->next_attempt_id = action->attempt_id + 1;
        } else if (action->kind == ACTION_COMMIT) {
            self->ended_count++;
            if (self->is_merging)
                commit_merge(self, action->work);
            else
                commit_scan(self, action);
        }
    }
}

static void join_worker(simulation_state *self, size_t worker_index)
{
    self->workers[worker_index].is_busy = false;
    send_event(self, (sumac_scheduler_event){.kind = EVENT_WORKER_JOINED,
                                             .worker_index = worker_index,
                                             .host_index = get_zone_index(self, worker_index)});
}

static void add_worker(simulation_state *self, size_t host_index)
{
    bool is_faulty = random_next_below(&self->random_state, 10) == 0;
    MEM_RESERVE(self->workers, self->worker_capacity, self->worker_count + 1);
    self->workers[self->worker_count++] = (model_worker){
        .host_index = host_index,
        .death_ms =
            is_faulty ? self->now_ms + random_next_below(&self->random_state, FAULT_PERIOD_MS) : UINT64_MAX};
}

static bool has_lost_source(const simulation_state *self, sumac_merge_task task)
{
    for (size_t i = 0; i < self->map.output_count; i++)
        if (shuffle_output_is_in_task(&self->map.outputs[i], task) &&
            self->workers[self->map.outputs[i].worker_index].is_lost)
            return true;
    return false;
}

static void advance_worker(simulation_state *self, size_t worker_index)
{
    model_worker *worker = &self->workers[worker_index];
    if (!worker->is_lost && worker->death_ms <= self->now_ms) {
        worker->is_lost = true;
        self->lost_worker_count++;
        send_event(self, (sumac_scheduler_event){.kind = EVENT_WORKER_LOST, .worker_index = worker_index});
        add_worker(self, worker->host_index);
        join_worker(self, self->worker_count - 1);
    } else if (!worker->is_lost && worker->is_busy && worker->due_ms <= self->now_ms) {
        model_task *task = scheduler_get_work(self->scheduler, worker_index, worker->request.attempt_id);
        if (task) /* a task may have fetched from a holder before it died */
            task->has_failed_source = self->is_merging && random_next_below(&self->random_state, 2) &&
                                      has_lost_source(self, task->merge);
        worker->is_busy = false;
        send_event(self, (sumac_scheduler_event){.kind = EVENT_ATTEMPT_DONE,
                                                 .worker_index = worker_index,
                                                 .attempt_id = worker->request.attempt_id});
    }
}

static void run_phase(simulation_state *self, model_task *tasks, size_t task_count)
{
    self->scheduler = scheduler_new(BUCKET_COUNT, self->next_attempt_id);
    self->ended_count = 0;
    for (size_t i = 0; i < self->worker_count; i++)
        if (!self->workers[i].is_lost)
            join_worker(self, i);
    for (size_t added_count = 0; self->ended_count < task_count; self->now_ms += STEP_MS) {
        cr_assert_lt(self->now_ms, 3600000, "the phase stalled");
        for (; added_count < task_count && scheduler_can_accept_task(self->scheduler); added_count++)
            send_event(self,
                       (sumac_scheduler_event){.kind = EVENT_TASK_ADDED,
                                               .task = {.work = &tasks[added_count],
                                                        .host_index = tasks[added_count].merge.zone_index,
                                                        .cost_bytes = OUTPUT_BYTES}});
        for (size_t i = 0; i < self->worker_count; i++)
            advance_worker(self, i);
        send_event(self, (sumac_scheduler_event){.kind = EVENT_TICK});
    }
    scheduler_destroy(&self->scheduler);
}

static size_t list_lost_scans(simulation_state *self, model_task *tasks)
{
    size_t task_count = 0;
    for (size_t i = 0; i < self->worker_count; i++)
        if (self->workers[i].is_lost)
            shuffle_map_lose_worker(&self->map, i);
    for (size_t i = 0; i < self->map.output_count; i++)
        if (self->map.outputs[i].is_lost)
            tasks[task_count++] = (model_task){.partition_index = i};
    return task_count;
}

static size_t list_merges(simulation_state *self, size_t worker_count, model_task *tasks)
{
    size_t task_count = 0, zone_count = self->is_host_scoped ? self->host_count : 1;
    for (size_t i = 0; i < self->map.output_count; i++)
        self->map.outputs[i].zone_index = get_zone_index(self, self->map.outputs[i].worker_index);
    for (size_t zone_index = 0; zone_index < zone_count; zone_index++) {
        sumac_merge_task merges[BUCKET_COUNT];
        size_t count = shuffle_map_plan_tasks(&self->map, zone_index, worker_count / zone_count, MIB, merges);
        for (size_t i = 0; i < count; i++)
            tasks[task_count++] = (model_task){.merge = merges[i]};
    }
    return task_count;
}

/* From merge round `host_round` on, workers reach only their own host. Returns the counters. */
static simulation_state run_shuffle(uint64_t seed, size_t worker_count, size_t host_count,
                                    size_t partition_count, size_t host_round)
{
    simulation_state self = {.random_state = seed, .next_attempt_id = 1, .host_count = host_count};
    self.merge_counts = calloc(partition_count, sizeof *self.merge_counts);
    model_task *tasks = MEM_ARRAY(model_task, partition_count + host_count * BUCKET_COUNT);
    for (size_t i = 0; i < worker_count; i++)
        add_worker(&self, i % host_count);
    for (size_t i = 0; i < partition_count; i++)
        tasks[i].partition_index = i;
    for (size_t task_count = partition_count, round = 0; task_count;) {
        run_phase(&self, tasks, task_count);
        task_count = list_lost_scans(&self, tasks);
        if ((self.is_merging = task_count == 0)) {
            self.is_host_scoped = round++ >= host_round;
            task_count = list_merges(&self, worker_count, tasks);
        }
    }
    size_t wrong_count = 0;
    for (size_t i = 0; i < partition_count; i++)
        for (size_t bucket_index = 0; bucket_index < BUCKET_COUNT; bucket_index++)
            wrong_count += self.merge_counts[i][bucket_index] != 1;
    cr_assert_eq(wrong_count, 0, "seed %d merged %zu buckets never or twice", (int)seed, wrong_count);
    shuffle_map_free(&self.map);
    free(tasks);
    free(self.merge_counts);
    free(self.workers);
    return self;
}

Test(shuffle_simulation, thousand_workers_with_ten_percent_dying_merge_every_bucket_once)
{
    simulation_state result = run_shuffle(1, 1000, 50, 3000, SIZE_MAX);
    cr_assert_gt(result.lost_worker_count, 70);
    cr_assert_gt(result.rescan_count, 70);
}

Test(shuffle_simulation, falling_back_to_hosts_in_any_round_merges_every_bucket_once)
{
    size_t failed_merge_count = 0;
    for (uint64_t seed = 0; seed < 200; seed++)
        failed_merge_count += run_shuffle(seed, 8 + seed % 40, 1 + seed % 4, 60, seed % 3).failed_merge_count;
    cr_assert_gt(failed_merge_count, 50);
}

/* Returns the number of merge tasks for workers that each hold two outputs of 256 KiB. */
static size_t count_merge_tasks(size_t worker_count)
{
    sumac_shuffle_map map = {};
    for (size_t i = 0; i < 2 * worker_count; i++)
        shuffle_map_add_output(&map, i % worker_count, i, 256 * KIB);
    sumac_merge_task tasks[BUCKET_COUNT];
    size_t task_count = shuffle_map_plan_tasks(&map, 0, worker_count,
                                               shuffle_map_get_min_task_bytes(&map, 0, 64 * KIB), tasks);
    shuffle_map_free(&map);
    return task_count;
}

Test(shuffle_simulation, connections_grow_with_the_held_bytes_and_not_with_the_square_of_the_workers)
{
    cr_assert_eq(count_merge_tasks(16), 16);
    cr_assert_eq(count_merge_tasks(200), 32);
    cr_assert_eq(count_merge_tasks(1000), 32);
}
