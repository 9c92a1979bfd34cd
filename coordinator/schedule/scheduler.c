#include "coordinator/schedule/scheduler.h"

#include "common/base/memory.h"

constexpr int WORKER_QUEUE_DEPTH = 2;

/*
 * No attempt is queued behind a task of this cost. A round trip is negligible in comparison, and the next
 * task should go to the first idle worker.
 */
constexpr uint64_t LONG_TASK_BYTES = 12 * MIB;

/* An attempt is a straggler after STRAGGLER_GRACE_MS plus STRAGGLER_FACTOR times its expected duration. */
constexpr int STRAGGLER_GRACE_MS = 1000;
constexpr int STRAGGLER_FACTOR = 3;
/* The initial throughput estimate, which finished attempts refine. */
constexpr size_t PRIOR_COST_BYTES = 1 << 20;
constexpr int PRIOR_MS = 20;

/* A task is pending while it is not done and has no live attempt. */
typedef struct {
    sumac_scheduler_task spec;
    unsigned live_attempt_count, lost_worker_count;
    bool is_completed;
    sumac_scheduler_event completion;
} open_task;

typedef struct {
    uint64_t id, task_index;
    bool is_live, is_long;
} attempt_state;

typedef struct {
    bool is_connected;
    size_t host_index;
    attempt_state attempts[WORKER_QUEUE_DEPTH]; /* attempts[0] is running; the other is queued */
    size_t attempt_count;
    uint64_t attempt_start_ms;
} worker_state;

typedef struct {
    size_t worker_count, pending_task_count, queued_attempt_count;
} host_state;

struct sumac_scheduler {
    open_task *ring; /* tasks [head, tail), indexed modulo `ring_size` */
    size_t ring_size;
    uint64_t head, tail;
    uint64_t confirmed_end; /* end offset of the last committed task's records */
    worker_state *workers;
    size_t worker_count, connected_count;
    host_state *hosts;
    size_t host_count;
    sumac_scheduler_action *actions;
    size_t action_count, action_capacity;
    size_t tasks_per_worker;
    uint64_t now_ms, next_attempt_id, retry_count;
    double finished_cost_bytes, finished_ms;
};

sumac_scheduler *scheduler_new(size_t tasks_per_worker, uint64_t first_attempt_id)
{
    sumac_scheduler *self = MEM_NEW(sumac_scheduler);
    *self = (sumac_scheduler){.tasks_per_worker = tasks_per_worker,
                              .next_attempt_id = first_attempt_id,
                              .finished_cost_bytes = PRIOR_COST_BYTES,
                              .finished_ms = PRIOR_MS};
    return self;
}

void scheduler_destroy(sumac_scheduler **scheduler)
{
    if (!*scheduler)
        return;
    free((*scheduler)->ring);
    free((*scheduler)->workers);
    free((*scheduler)->hosts);
    free((*scheduler)->actions);
    free(*scheduler);
    *scheduler = nullptr;
}

static void *extend_array(void *items, size_t *count, size_t index, size_t item_size)
{
    if (index < *count)
        return items;
    char *extended = mem_realloc(items, index + 1, item_size);
    memset(extended + *count * item_size, 0, (index + 1 - *count) * item_size);
    *count = index + 1;
    return extended;
}

static host_state *get_or_add_host(sumac_scheduler *self, size_t host_index)
{
    self->hosts = extend_array(self->hosts, &self->host_count, host_index, sizeof(host_state));
    return &self->hosts[host_index];
}

static open_task *get_task(const sumac_scheduler *self, uint64_t task_index)
{
    return &self->ring[task_index & (self->ring_size - 1)];
}

static bool is_task_pending(const open_task *task)
{
    return !task->is_completed && task->live_attempt_count == 0;
}

static void emit_action(sumac_scheduler *self, sumac_scheduler_action action)
{
    MEM_RESERVE(self->actions, self->action_capacity, self->action_count + 1);
    self->actions[self->action_count++] = action;
}

static void add_task(sumac_scheduler *self, sumac_scheduler_task task)
{
    if (self->tail - self->head == self->ring_size) {
        size_t size = MAX(2 * self->ring_size, 16);
        open_task *ring = MEM_ARRAY(open_task, size);
        for (uint64_t task_index = self->head; task_index < self->tail; task_index++)
            ring[task_index & (size - 1)] = *get_task(self, task_index);
        free(self->ring);
        self->ring = ring;
        self->ring_size = size;
    }
    *get_task(self, self->tail++) = (open_task){.spec = task};
    get_or_add_host(self, task.host_index)->pending_task_count++;
}

static void assign_task(sumac_scheduler *self, size_t worker_index, uint64_t task_index)
{
    worker_state *worker = &self->workers[worker_index];
    open_task *task = get_task(self, task_index);
    self->hosts[worker->host_index].pending_task_count -= is_task_pending(task);
    self->hosts[worker->host_index].queued_attempt_count += worker->attempt_count;
    task->live_attempt_count++;
    if (worker->attempt_count == 0)
        worker->attempt_start_ms = self->now_ms;
    worker->attempts[worker->attempt_count++] =
        (attempt_state){self->next_attempt_id, task_index, true, task->spec.cost_bytes >= LONG_TASK_BYTES};
    bool follows_commit = task->spec.is_chained && task_index == self->head;
    emit_action(self,
                (sumac_scheduler_action){.kind = ACTION_ASSIGN,
                                         .work = task->spec.work,
                                         .attempt_id = self->next_attempt_id++,
                                         .worker_index = worker_index,
                                         .start = follows_commit ? self->confirmed_end : task->spec.start,
                                         .start_is_known = follows_commit || !task->spec.is_chained});
}

/* Marks an attempt as no longer live. It stays in the worker's queue until the worker responds. */
static void retire_attempt(sumac_scheduler *self, size_t worker_index, size_t queue_index)
{
    worker_state *worker = &self->workers[worker_index];
    open_task *task = get_task(self, worker->attempts[queue_index].task_index);
    worker->attempts[queue_index].is_live = false;
    task->live_attempt_count--;
    self->hosts[worker->host_index].queued_attempt_count -= queue_index;
    self->hosts[worker->host_index].pending_task_count += is_task_pending(task);
}

static void abandon_attempt(sumac_scheduler *self, size_t worker_index, size_t queue_index,
                            sumac_scheduler_action_kind kind)
{
    retire_attempt(self, worker_index, queue_index);
    emit_action(self,
                (sumac_scheduler_action){.kind = kind,
                                         .attempt_id = self->workers[worker_index].attempts[queue_index].id,
                                         .worker_index = worker_index});
}

static bool has_live_attempt(const worker_state *worker, size_t queue_index)
{
    return queue_index < worker->attempt_count && worker->attempts[queue_index].is_live;
}

static void cancel_task_attempts(sumac_scheduler *self, uint64_t task_index)
{
    for (size_t i = 0; get_task(self, task_index)->live_attempt_count; i++)
        for (size_t queue_index = 0; queue_index < WORKER_QUEUE_DEPTH; queue_index++)
            if (has_live_attempt(&self->workers[i], queue_index) &&
                self->workers[i].attempts[queue_index].task_index == task_index)
                abandon_attempt(self, i, queue_index, ACTION_CANCEL);
}

static void add_worker(sumac_scheduler *self, size_t worker_index, size_t host_index)
{
    self->workers = extend_array(self->workers, &self->worker_count, worker_index, sizeof(worker_state));
    self->workers[worker_index] = (worker_state){.is_connected = true, .host_index = host_index};
    self->connected_count++;
    get_or_add_host(self, host_index)->worker_count++;
}

static void remove_worker(sumac_scheduler *self, size_t worker_index)
{
    if (worker_index >= self->worker_count || !self->workers[worker_index].is_connected)
        return;
    worker_state *worker = &self->workers[worker_index];
    if (has_live_attempt(worker, 0)) {
        open_task *task = get_task(self, worker->attempts[0].task_index);
        self->retry_count++;
        if (++task->lost_worker_count == SCHEDULER_MAX_WORKER_LOSSES)
            emit_action(self, (sumac_scheduler_action){.kind = ACTION_FAIL, .work = task->spec.work});
    }
    for (size_t queue_index = 0; queue_index < WORKER_QUEUE_DEPTH; queue_index++)
        if (has_live_attempt(worker, queue_index))
            abandon_attempt(self, worker_index, queue_index, ACTION_DISCARD);
    self->hosts[worker->host_index].worker_count--;
    self->connected_count--;
    *worker = (worker_state){};
}

static const attempt_state *find_running_attempt(const sumac_scheduler *self, size_t worker_index,
                                                 uint64_t attempt_id)
{
    const worker_state *worker = worker_index < self->worker_count ? &self->workers[worker_index] : nullptr;
    return worker && worker->attempt_count && worker->attempts[0].id == attempt_id ? worker->attempts
                                                                                   : nullptr;
}

static void finish_attempt(sumac_scheduler *self, sumac_scheduler_event completion)
{
    const attempt_state *finished =
        find_running_attempt(self, completion.worker_index, completion.attempt_id);
    if (!finished)
        return;
    worker_state *worker = &self->workers[completion.worker_index];
    if (finished->is_live) {
        open_task *task = get_task(self, finished->task_index);
        task->is_completed = true;
        task->completion = completion;
        self->finished_cost_bytes += (double)task->spec.cost_bytes;
        self->finished_ms += (double)(self->now_ms - worker->attempt_start_ms);
        retire_attempt(self, completion.worker_index, 0);
        cancel_task_attempts(self, finished->task_index);
    }
    self->hosts[worker->host_index].queued_attempt_count -= has_live_attempt(worker, 1);
    worker->attempts[0] = worker->attempts[1];
    worker->attempt_count--;
    worker->attempt_start_ms = self->now_ms;
}

static void reopen_task(sumac_scheduler *self, open_task *task)
{
    emit_action(self,
                (sumac_scheduler_action){.kind = ACTION_DISCARD, .attempt_id = task->completion.attempt_id});
    task->is_completed = false;
    self->hosts[task->spec.host_index].pending_task_count++;
}

static void skip_head_task(sumac_scheduler *self)
{
    open_task *task = get_task(self, self->head);
    cancel_task_attempts(self, self->head);
    if (task->is_completed)
        reopen_task(self, task);
    self->hosts[task->spec.host_index].pending_task_count--;
    emit_action(self, (sumac_scheduler_action){.kind = ACTION_SKIP, .work = task->spec.work});
}

static void commit_finished_tasks(sumac_scheduler *self)
{
    for (; self->head < self->tail; self->head++) {
        open_task *task = get_task(self, self->head);
        const sumac_scheduler_event *completion = &task->completion;
        if (task->spec.is_chained && task->spec.end <= self->confirmed_end) {
            skip_head_task(self);
            continue;
        }
        if (!task->is_completed)
            return;
        if (task->spec.is_chained && !completion->has_failed && completion->start != self->confirmed_end) {
            reopen_task(self, task);
            self->retry_count++;
            return;
        }
        self->confirmed_end = completion->end;
        emit_action(self, (sumac_scheduler_action){.kind = ACTION_COMMIT,
                                                   .work = task->spec.work,
                                                   .attempt_id = completion->attempt_id,
                                                   .worker_index = completion->worker_index});
    }
}

/* Cancels the host's earliest attempt that is queued behind a running one, which makes its task pending. */
static void steal_earliest_task(sumac_scheduler *self, size_t host_index)
{
    size_t victim_index = SIZE_MAX;
    for (size_t i = 0; i < self->worker_count; i++) {
        const worker_state *worker = &self->workers[i];
        if (has_live_attempt(worker, 1) && worker->host_index == host_index &&
            (victim_index == SIZE_MAX ||
             worker->attempts[1].task_index < self->workers[victim_index].attempts[1].task_index))
            victim_index = i;
    }
    abandon_attempt(self, victim_index, 1, ACTION_CANCEL);
}

static uint64_t find_first_pending_task(const sumac_scheduler *self, size_t host_index)
{
    uint64_t task_index = self->head;
    while (!is_task_pending(get_task(self, task_index)) ||
           get_task(self, task_index)->spec.host_index != host_index)
        task_index++;
    return task_index;
}

static bool can_accept_attempt(const worker_state *worker)
{
    return worker->is_connected &&
           (worker->attempt_count == 0 ||
            (worker->attempt_count < WORKER_QUEUE_DEPTH && !worker->attempts[0].is_long));
}

/* Assigns a task to every idle worker before queueing a second task on any worker. */
static void assign_pending_tasks(sumac_scheduler *self)
{
    for (size_t depth = 0; depth < WORKER_QUEUE_DEPTH; depth++) {
        for (size_t i = 0; i < self->worker_count; i++) {
            const worker_state *worker = &self->workers[i];
            if (!can_accept_attempt(worker) || worker->attempt_count != depth)
                continue;
            const host_state *host = &self->hosts[worker->host_index];
            if (depth == 0 && !host->pending_task_count && host->queued_attempt_count)
                steal_earliest_task(self, worker->host_index);
            if (host->pending_task_count)
                assign_task(self, i, find_first_pending_task(self, worker->host_index));
        }
    }
}

static bool is_straggler(const sumac_scheduler *self, const worker_state *worker)
{
    if (!has_live_attempt(worker, 0))
        return false;
    const open_task *task = get_task(self, worker->attempts[0].task_index);
    double expected_ms = (double)task->spec.cost_bytes * self->finished_ms / self->finished_cost_bytes;
    return task->live_attempt_count == 1 && (double)(self->now_ms - worker->attempt_start_ms) >
                                                STRAGGLER_GRACE_MS + STRAGGLER_FACTOR * expected_ms;
}

static void start_speculative_attempts(sumac_scheduler *self)
{
    for (size_t i = 0; i < self->worker_count; i++) {
        const worker_state *slow_worker = &self->workers[i];
        for (size_t other_index = 0; other_index < self->worker_count && is_straggler(self, slow_worker);
             other_index++) {
            const worker_state *idle_worker = &self->workers[other_index];
            if (idle_worker->is_connected && idle_worker->attempt_count == 0 &&
                idle_worker->host_index == slow_worker->host_index) {
                assign_task(self, other_index, slow_worker->attempts[0].task_index);
                self->retry_count++;
            }
        }
    }
}

sumac_scheduler_actions scheduler_handle_event(sumac_scheduler *self, sumac_scheduler_event event)
{
    self->action_count = 0;
    self->now_ms = event.now_ms;
    switch (event.kind) {
    case EVENT_TASK_ADDED:
        add_task(self, event.task);
        break;
    case EVENT_WORKER_JOINED:
        add_worker(self, event.worker_index, event.host_index);
        break;
    case EVENT_WORKER_LOST:
        remove_worker(self, event.worker_index);
        break;
    case EVENT_ATTEMPT_DONE:
        finish_attempt(self, event);
        break;
    case EVENT_TICK:
        start_speculative_attempts(self);
        break;
    }
    commit_finished_tasks(self);
    assign_pending_tasks(self);
    return (sumac_scheduler_actions){self->actions, self->action_count};
}

bool scheduler_can_accept_task(const sumac_scheduler *self)
{
    if (self->tail - self->head >= self->tasks_per_worker * MAX(self->connected_count, 1))
        return false;
    for (size_t i = 0; i < self->worker_count; i++)
        if (can_accept_attempt(&self->workers[i]))
            return true;
    return self->head == self->tail;
}

void *scheduler_get_work(const sumac_scheduler *self, size_t worker_index, uint64_t attempt_id)
{
    const attempt_state *running = find_running_attempt(self, worker_index, attempt_id);
    return running && running->is_live ? get_task(self, running->task_index)->spec.work : nullptr;
}

size_t scheduler_find_host_without_workers(const sumac_scheduler *self)
{
    for (size_t i = 0; i < self->host_count; i++)
        if (self->hosts[i].pending_task_count && !self->hosts[i].worker_count)
            return i;
    return HOST_INDEX_NONE;
}

uint64_t scheduler_get_retry_count(const sumac_scheduler *self)
{
    return self->retry_count;
}
