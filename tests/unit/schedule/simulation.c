/*
 * Seeded simulations over one large file, with workers that crash, hang, guess wrong start offsets, and send
 * late or duplicate responses.
 */
#include "common/base/memory.h"
#include "coordinator/schedule/scheduler.h"

#include <criterion/criterion.h>

constexpr size_t RANGE_BYTES = 100;
constexpr int STEP_MS = 50;
constexpr int HEARTBEAT_TIMEOUT_MS = 20000;
constexpr size_t LONG_TASK_BYTES = 1 << 24;

constexpr size_t SHORT_TASK_SEED_COUNT = 200; /* higher seeds also generate long tasks */

typedef enum : uint8_t { FAULT_NONE, FAULT_CRASH, FAULT_HANG, FAULT_SLOW } fault_kind;
typedef enum : uint8_t { ATTEMPT_UNISSUED, ATTEMPT_OPEN, ATTEMPT_CLOSED } attempt_state;

typedef struct {
    sumac_scheduler_action requests[2];
    size_t request_count;
    uint64_t due_ms;
    fault_kind fault;
    bool is_lost;
} model_worker;

typedef struct {
    attempt_state state;
    uint64_t start, end; /* byte range of the records that the attempt read */
} model_attempt;

typedef struct {
    unsigned short rng_state[3];
    sumac_scheduler *scheduler;
    uint64_t now_ms;
    bool *is_record_start; /* indexed by byte offset, including the end of the file */
    sumac_scheduler_task *tasks;
    size_t task_count, added_count, ended_count;
    uint64_t committed_end;
    model_worker *workers;
    size_t worker_count, worker_capacity, lost_worker_count;
    model_attempt *attempts;
    size_t attempt_count, attempt_capacity;
} simulation_state;

static uint64_t draw_below(simulation_state *self, uint64_t bound)
{
    return (uint64_t)nrand48(self->rng_state) % bound;
}

static uint64_t find_record_start(const simulation_state *self, uint64_t offset)
{
    while (!self->is_record_start[offset])
        offset++;
    return offset;
}

static void start_request(simulation_state *self, model_worker *worker)
{
    worker->due_ms = self->now_ms + (worker->fault == FAULT_HANG   ? HEARTBEAT_TIMEOUT_MS
                                     : worker->fault == FAULT_SLOW ? 4000
                                                                   : 20 + draw_below(self, 200));
}

static void assign_attempt(simulation_state *self, const sumac_scheduler_action *action)
{
    model_worker *worker = &self->workers[action->worker_index];
    cr_assert(!worker->is_lost && worker->request_count < 2 && action->attempt_id == self->attempt_count);
    if (worker->request_count &&
        ((const sumac_scheduler_task *)worker->requests[0].work)->cost_bytes == LONG_TASK_BYTES)
        cr_assert_fail("a task was queued behind a long one");
    worker->requests[worker->request_count++] = *action;
    if (worker->request_count == 1)
        start_request(self, worker);
    uint64_t start = action->start_is_known
                         ? action->start
                         : find_record_start(self, action->start) + (draw_below(self, 20) == 0);
    uint64_t end = find_record_start(self, ((const sumac_scheduler_task *)action->work)->end);
    MEM_RESERVE(self->attempts, self->attempt_capacity, self->attempt_count + 1);
    self->attempts[self->attempt_count++] = (model_attempt){ATTEMPT_OPEN, start, end};
}

static void perform_action(simulation_state *self, const sumac_scheduler_action *action)
{
    if (action->kind == ACTION_ASSIGN) {
        assign_attempt(self, action);
        return;
    }
    if (action->kind == ACTION_FAIL) /* three workers were lost on one task; the simulation continues */
        return;
    if (action->work && action->work != &self->tasks[self->ended_count++])
        cr_assert_fail("task %zu ended out of order", self->ended_count - 1);
    if (action->kind == ACTION_SKIP)
        return;
    model_attempt *attempt = &self->attempts[action->attempt_id];
    if (attempt->state != ATTEMPT_OPEN)
        cr_assert_fail("an attempt ended twice");
    attempt->state = ATTEMPT_CLOSED;
    if (action->kind != ACTION_COMMIT)
        return;
    if (attempt->start != self->committed_end)
        cr_assert_fail("records were dropped or duplicated");
    self->committed_end = attempt->end;
}

static void send_event(simulation_state *self, sumac_scheduler_event event)
{
    event.now_ms = self->now_ms;
    sumac_scheduler_actions actions = scheduler_handle_event(self->scheduler, event);
    for (size_t i = 0; i < actions.count; i++)
        perform_action(self, &actions.items[i]);
}

static void add_worker(simulation_state *self)
{
    MEM_RESERVE(self->workers, self->worker_capacity, self->worker_count + 1);
    self->workers[self->worker_count] =
        (model_worker){.fault = draw_below(self, 10) ? FAULT_NONE : (fault_kind)(1 + draw_below(self, 3))};
    send_event(self,
               (sumac_scheduler_event){.kind = EVENT_WORKER_JOINED, .worker_index = self->worker_count++});
}

static void advance_worker(simulation_state *self, size_t worker_index)
{
    model_worker *worker = &self->workers[worker_index];
    if (worker->is_lost || worker->request_count == 0 || worker->due_ms > self->now_ms)
        return;
    uint64_t attempt_id = worker->requests[0].attempt_id;
    sumac_scheduler_event response = {.kind = EVENT_ATTEMPT_DONE,
                                      .worker_index = worker_index,
                                      .attempt_id = attempt_id,
                                      .start = self->attempts[attempt_id].start,
                                      .end = self->attempts[attempt_id].end};
    if (worker->fault == FAULT_HANG || (worker->fault == FAULT_CRASH && draw_below(self, 2))) {
        worker->is_lost = true;
        self->lost_worker_count++;
        send_event(self, (sumac_scheduler_event){.kind = EVENT_WORKER_LOST, .worker_index = worker_index});
        add_worker(self);
    } else {
        worker->requests[0] = worker->requests[1];
        worker->request_count--;
        start_request(self, worker);
    }
    send_event(self, response);
    if (draw_below(self, 10) == 0)
        send_event(self, response);
}

static void generate_file(simulation_state *self, bool has_long_tasks)
{
    size_t size = self->task_count * RANGE_BYTES;
    self->is_record_start = MEM_ARRAY(bool, size + 1);
    for (size_t offset = 0; offset < size;
         offset += 2 + draw_below(self, draw_below(self, 20) ? 40 : 4 * RANGE_BYTES))
        self->is_record_start[offset] = true;
    self->is_record_start[size] = true;
    self->tasks = MEM_ARRAY(sumac_scheduler_task, self->task_count);
    for (size_t i = 0; i < self->task_count; i++) {
        uint64_t cost_bytes = has_long_tasks && draw_below(self, 2) ? LONG_TASK_BYTES : RANGE_BYTES;
        self->tasks[i] = (sumac_scheduler_task){&self->tasks[i],       0,    cost_bytes, i * RANGE_BYTES,
                                                (i + 1) * RANGE_BYTES, i > 0};
    }
}

/* Returns the number of lost workers. */
static size_t run_simulation(unsigned short seed, size_t worker_count, size_t task_count,
                             size_t tasks_per_worker)
{
    simulation_state self = {.rng_state = {seed, seed, 1},
                             .scheduler = scheduler_new(tasks_per_worker, 1),
                             .task_count = task_count,
                             .attempt_count = 1};
    generate_file(&self, seed >= SHORT_TASK_SEED_COUNT);
    for (size_t i = 0; i < worker_count; i++)
        add_worker(&self);
    for (; self.ended_count < task_count && self.now_ms < 3600000; self.now_ms += STEP_MS) {
        while (self.added_count < task_count && scheduler_can_accept_task(self.scheduler))
            send_event(&self, (sumac_scheduler_event){.kind = EVENT_TASK_ADDED,
                                                      .task = self.tasks[self.added_count++]});
        for (size_t i = 0; i < self.worker_count; i++)
            advance_worker(&self, i);
        send_event(&self, (sumac_scheduler_event){.kind = EVENT_TICK});
    }
    size_t open_attempt_count = 0;
    for (size_t attempt_id = 1; attempt_id < self.attempt_count; attempt_id++)
        open_attempt_count += self.attempts[attempt_id].state == ATTEMPT_OPEN;
    cr_assert_eq(self.ended_count, task_count, "seed %d stalled", seed);
    cr_assert_eq(self.committed_end, task_count * RANGE_BYTES);
    cr_assert_eq(open_attempt_count, 0, "seed %d left frames staged", seed);
    scheduler_destroy(&self.scheduler);
    free(self.is_record_start);
    free(self.tasks);
    free(self.workers);
    free(self.attempts);
    return self.lost_worker_count;
}

Test(simulation, thousand_workers_with_ten_percent_faulty_commit_every_partition_once)
{
    cr_assert_gt(run_simulation(1, 1000, 8000, 256), 30);
}

Test(simulation, small_pools_with_small_windows_commit_every_partition_once)
{
    size_t lost_worker_count = 0;
    for (unsigned short seed = 0; seed < SHORT_TASK_SEED_COUNT + 100; seed++)
        lost_worker_count += run_simulation(seed, 1 + seed % 9, 150, 1 + seed % 4);
    cr_assert_gt(lost_worker_count, 30);
}
