#include "coordinator/job/phase.h"

#include "common/base/interrupt.h"
#include "common/base/memory.h"
#include "common/base/sysinfo.h"
#include "coordinator/output/report.h"
#include "proto/plan_codec.h"

#include <inttypes.h>

/* With --local-files, how long to wait for a lost host to reconnect. */
constexpr int HOST_TIMEOUT_SECONDS = 10;

typedef struct {
    sumac_stage *stage;
    sumac_worker_pool *worker_pool;
    const sumac_phase *phase;
    void *context;
    sumac_collector *collector; /* or NULL */
    sumac_scheduler *scheduler;
    STAILQ_HEAD(, sumac_work_item) open_work;
    sumac_next_status next_status;
    sumac_error next_error;
    sumac_payload *packed_plan;
    uint64_t last_available_ms; /* last time at which every host with pending tasks had a worker */
    bool is_abandoned;          /* a zone with pending tasks has no worker */
} phase_driver;

sumac_worker_handle *phase_get_worker(const sumac_stage *stage, size_t worker_index)
{
    size_t worker_count;
    return &worker_pool_get_workers(stage->job->worker_pool, &worker_count)[worker_index];
}

bool phase_is_local_worker(const sumac_stage *stage, size_t worker_index)
{
    return phase_get_worker(stage, worker_index)->is_local;
}

static bool is_limit_reached(const phase_driver *self)
{
    return self->stage->collector && collector_is_limit_reached(self->stage->collector);
}

static void free_oldest_work(phase_driver *self)
{
    sumac_work_item *work = STAILQ_FIRST(&self->open_work);
    STAILQ_REMOVE_HEAD(&self->open_work, entry);
    payload_free(work->block.records);
    message_free(&work->response_message);
    free(work);
}

static void send_plan(phase_driver *self, size_t worker_index)
{
    const sumac_stage *stage = self->stage;
    if (!self->packed_plan) {
        sumac_buffer packed = {};
        plan_pack(stage->plan, &packed);
        self->packed_plan = payload_from_buffer(&packed);
    }
    sumac_worker_handle *worker = phase_get_worker(self->stage, worker_index);
    const sumac_job_context *job = stage->job;
    sumac_job_parameters parameters = {
        .seed = stage->seed,
        .memory_bytes = worker->is_local ? job->budget.pipeline_bytes : job->options->memory_bytes,
        .is_cached = stage->cache != nullptr,
        .scan_bytes = job->budget.scan_bytes,
        .temp_dir = worker->is_local ? job->options->temp_dir : nullptr,
        .may_shuffle = stage->shuffle != nullptr,
        .join_table_bytes =
            MAX(stage->join_table_bytes, stage->consumer ? stage->consumer->join_table_bytes : 0)};
    worker->has_plan = true;
    worker_pool_send(
        self->worker_pool, worker_index,
        &(sumac_message){.kind = MESSAGE_PLAN, .job_parameters = parameters, .payload = self->packed_plan});
}

[[nodiscard]] static bool send_request(phase_driver *self, const sumac_scheduler_action *action,
                                       sumac_error *err)
{
    const sumac_work_item *work = action->work;
    self->stage->job->next_attempt_id = action->attempt_id + 1;
    if ((self->phase->request_kind == MESSAGE_SCAN || self->phase->request_kind == MESSAGE_MERGE) &&
        !phase_get_worker(self->stage, action->worker_index)->has_plan)
        send_plan(self, action->worker_index);
    sumac_message message = {
        .kind = self->phase->request_kind, .attempt_id = action->attempt_id, .payload = work->block.records};
    bool ok = self->phase->build_request(self->context, work, action, &message, err);
    if (ok)
        worker_pool_send(self->worker_pool, action->worker_index, &message);
    arena_free(&message.arena);
    return ok;
}

[[nodiscard]] static bool commit_task(phase_driver *self, const sumac_scheduler_action *action,
                                      sumac_error *err)
{
    const sumac_work_item *work = action->work;
    if (!work->response_message.error)
        return self->phase->commit_task(self->context, work, action, err);
    const sumac_worker_handle *worker = phase_get_worker(self->stage, action->worker_index);
    *err = *work->response_message.error;
    return !worker->is_local && sumac_add_context(err, "on %s", worker->host);
}

static bool fail_retry_limit(const phase_driver *self, const sumac_work_item *work, sumac_error *err)
{
    sumac_buffer name = {};
    self->phase->format_task_name(self->context, work, &name);
    sumac_fail(err, SUMAC_EDATA, "If the system killed them for lack of memory, lower --memory.",
               "%d workers died or hung on %.*s", SCHEDULER_MAX_WORKER_LOSSES, (int)name.len, name.data);
    buffer_free(&name);
    return false;
}

[[nodiscard]] static bool perform_action(phase_driver *self, const sumac_scheduler_action *action,
                                         sumac_error *err)
{
    switch (action->kind) {
    case ACTION_ASSIGN:
        return send_request(self, action, err);
    case ACTION_CANCEL:
    case ACTION_DISCARD:
        if (action->kind == ACTION_CANCEL)
            worker_pool_send(self->worker_pool, action->worker_index,
                             &(sumac_message){.kind = MESSAGE_CANCEL, .attempt_id = action->attempt_id});
        if (self->collector)
            collector_discard_attempt(self->collector, action->attempt_id);
        return true;
    case ACTION_COMMIT:
    case ACTION_SKIP:
        if (action->kind == ACTION_COMMIT && !commit_task(self, action, err))
            return false;
        free_oldest_work(self);
        return true;
    case ACTION_FAIL:
        break;
    }
    return fail_retry_limit(self, action->work, err);
}

[[nodiscard]] static bool step_scheduler(phase_driver *self, sumac_scheduler_event event, sumac_error *err)
{
    event.now_ms = worker_pool_get_time_ms(self->worker_pool);
    sumac_scheduler_actions actions = scheduler_handle_event(self->scheduler, event);
    for (size_t i = 0; i < actions.count && !is_limit_reached(self); i++)
        if (!perform_action(self, &actions.items[i], err))
            return false;
    return true;
}

static bool is_task_source_exhausted(const phase_driver *self)
{
    return self->next_status == NEXT_END || self->next_status == NEXT_FAILED;
}

[[nodiscard]] static bool add_tasks(phase_driver *self, sumac_error *err)
{
    while (!is_task_source_exhausted(self) && !is_limit_reached(self) &&
           scheduler_can_accept_task(self->scheduler)) {
        sumac_work_item *work = MEM_NEW(sumac_work_item);
        self->next_status = self->phase->create_next_task(self->context, work, &self->next_error);
        if (self->next_status != NEXT_READY) {
            free(work);
            break;
        }
        work->task.work = work;
        STAILQ_INSERT_TAIL(&self->open_work, work, entry);
        if (!interrupt_check(err) ||
            !step_scheduler(self, (sumac_scheduler_event){.kind = EVENT_TASK_ADDED, .task = work->task}, err))
            return false;
    }
    return true;
}

[[nodiscard]] static bool on_worker_joined(phase_driver *self, size_t worker_index, sumac_error *err)
{
    size_t host_index = self->phase->find_zone_index
                            ? self->phase->find_zone_index(self->context, worker_index)
                            : catalog_find_host_index(&self->stage->catalog,
                                                      phase_get_worker(self->stage, worker_index)->host);
    return host_index == HOST_INDEX_NONE ||
           step_scheduler(self,
                          (sumac_scheduler_event){.kind = EVENT_WORKER_JOINED,
                                                  .worker_index = worker_index,
                                                  .host_index = host_index},
                          err);
}

[[nodiscard]] static bool on_frame(phase_driver *self, sumac_worker_event *worker_event,
                                   sumac_work_item *work, sumac_error *err)
{
    sumac_collector *collector = self->collector;
    sumac_message *message = &worker_event->message;
    sumac_frame frame = {message->frame_kind, payload_get_bytes(message->payload), payload_free,
                         message->payload};
    if (!collector || !collector_is_valid_frame(collector, frame.kind, frame.bytes)) {
        worker_pool_drop_for_protocol_error(self->worker_pool, worker_event->worker_index);
        return true;
    }
    message->payload = nullptr;
    work->frame_bytes += frame.bytes.len;
    if (self->stage->cache)
        input_cache_record_frame(self->stage->cache, work->input_index, message->attempt_id, &frame);
    return collector_stage_frame(collector, message->attempt_id, frame, err);
}

static void on_fetch(phase_driver *self, const sumac_worker_event *worker_event)
{
    sumac_error fetch_error;
    sumac_message reply = {.kind = MESSAGE_FETCH_REPLY, .fetch = worker_event->message.fetch};
    reply.payload = catalog_fetch_range(&self->stage->catalog, &reply.fetch, &fetch_error);
    reply.error = reply.payload ? nullptr : &fetch_error;
    worker_pool_send(self->worker_pool, worker_event->worker_index, &reply);
    payload_free(reply.payload);
}

/* `work` is NULL if the attempt was cancelled or discarded. */
[[nodiscard]] static bool on_response(phase_driver *self, sumac_worker_event *worker_event,
                                      sumac_work_item *work, sumac_error *err)
{
    const sumac_task_response *response = &worker_event->message.response;
    sumac_scheduler_event event = {.kind = EVENT_ATTEMPT_DONE,
                                   .worker_index = worker_event->worker_index,
                                   .attempt_id = worker_event->message.attempt_id,
                                   .has_failed = worker_event->message.error != nullptr};
    if (!work)
        return step_scheduler(self, event, err);
    if (!event.has_failed && !self->phase->is_valid_response(self->context, work, response)) {
        worker_pool_drop_for_protocol_error(self->worker_pool, worker_event->worker_index);
        return true;
    }
    if (response->span_count) {
        event.start = response->spans[0].start;
        event.end = response->spans[0].end;
    }
    message_free(&work->response_message);
    work->response_message = worker_event->message;
    worker_event->message = (sumac_message){};
    return step_scheduler(self, event, err);
}

[[nodiscard]] static bool on_message(phase_driver *self, sumac_worker_event *worker_event, sumac_error *err)
{
    sumac_work_item *work =
        scheduler_get_work(self->scheduler, worker_event->worker_index, worker_event->message.attempt_id);
    if (worker_event->message.kind == MESSAGE_RESPONSE)
        return on_response(self, worker_event, work, err);
    if (work && worker_event->message.kind == MESSAGE_FRAME)
        return on_frame(self, worker_event, work, err);
    if (work)
        on_fetch(self, worker_event);
    return true;
}

static void show_progress(const phase_driver *self)
{
    const sumac_stage *stage = self->stage;
    sumac_progress progress = {sysinfo_get_time_ms() - stage->job->start_ms, stage->committed_bytes,
                               stage->total_bytes, 0};
    size_t worker_count;
    const sumac_worker_handle *workers = worker_pool_get_workers(self->worker_pool, &worker_count);
    for (size_t i = 0; i < worker_count; i++) {
        progress.worker_count += workers[i].state == WORKER_ACTIVE;
        progress.bytes_done += workers[i].state == WORKER_ACTIVE ? workers[i].attempt_read_bytes : 0;
    }
    if (progress.bytes_total)
        progress.bytes_done = MIN(progress.bytes_done, progress.bytes_total);
    report_progress(progress);
}

[[nodiscard]] static bool check_worker_timeout(phase_driver *self, sumac_error *err)
{
    size_t host_index = scheduler_find_host_without_workers(self->scheduler);
    if (host_index == HOST_INDEX_NONE || self->phase->find_zone_index) {
        self->is_abandoned = host_index != HOST_INDEX_NONE;
        self->last_available_ms = worker_pool_get_time_ms(self->worker_pool);
        return true;
    }
    const char *host = catalog_get_host_name(&self->stage->catalog, host_index);
    uint64_t timeout_seconds = self->stage->job->options->wait_seconds,
             elapsed_seconds = (worker_pool_get_time_ms(self->worker_pool) - self->last_available_ms) / 1000;
    if (elapsed_seconds < MAX(host ? MIN(timeout_seconds, HOST_TIMEOUT_SECONDS) : timeout_seconds, 1))
        return true;
    if (host)
        return sumac_fail(err, SUMAC_EDATA, nullptr, "host %s was lost, and no other host has its files",
                          host);
    return sumac_fail(
        err, SUMAC_EDATA,
        "Check that the workers run, can reach this machine and have the same key, or raise --wait.",
        "no worker for %" PRIu64 " s", elapsed_seconds);
}

[[nodiscard]] static bool on_worker_event(phase_driver *self, sumac_worker_event *worker_event,
                                          sumac_error *err)
{
    switch (worker_event->kind) {
    case WORKER_EVENT_JOINED:
        return on_worker_joined(self, worker_event->worker_index, err);
    case WORKER_EVENT_LOST:
        return step_scheduler(
            self,
            (sumac_scheduler_event){.kind = EVENT_WORKER_LOST, .worker_index = worker_event->worker_index},
            err);
    case WORKER_EVENT_MESSAGE:
        return on_message(self, worker_event, err);
    case WORKER_EVENT_TICK:
        show_progress(self);
        return check_worker_timeout(self, err) &&
               step_scheduler(self, (sumac_scheduler_event){.kind = EVENT_TICK}, err);
    case WORKER_EVENT_WAKEUP:
        break;
    }
    return true;
}

[[nodiscard]] static bool run_event_loop(phase_driver *self, sumac_error *err)
{
    size_t worker_count;
    const sumac_worker_handle *workers = worker_pool_get_workers(self->worker_pool, &worker_count);
    for (size_t i = 0; i < worker_count; i++)
        if (workers[i].state == WORKER_ACTIVE && !on_worker_joined(self, i, err))
            return false;
    while (add_tasks(self, err)) {
        if (is_limit_reached(self) || self->is_abandoned)
            return true;
        if (is_task_source_exhausted(self) && STAILQ_EMPTY(&self->open_work)) {
            *err = self->next_error;
            return self->next_status == NEXT_END;
        }
        sumac_worker_event worker_event;
        bool ok = worker_pool_wait_for_event(self->worker_pool, &worker_event, err) &&
                  on_worker_event(self, &worker_event, err);
        message_free(&worker_event.message);
        if (!ok)
            break;
    }
    return false;
}

bool phase_run(sumac_stage *stage, const sumac_phase *phase, void *context, sumac_error *err)
{
    sumac_job_context *job = stage->job;
    phase_driver self = {.stage = stage,
                         .worker_pool = job->worker_pool,
                         .phase = phase,
                         .context = context,
                         .collector = phase->collector ? phase->collector : stage->collector,
                         .scheduler = scheduler_new(phase->tasks_per_worker, job->next_attempt_id),
                         .last_available_ms = worker_pool_get_time_ms(job->worker_pool)};
    STAILQ_INIT(&self.open_work);
    bool ok = run_event_loop(&self, err);
    job->stats.retry_count += scheduler_get_retry_count(self.scheduler);
    while (!STAILQ_EMPTY(&self.open_work))
        free_oldest_work(&self);
    scheduler_destroy(&self.scheduler);
    payload_free(self.packed_plan);
    return ok;
}
