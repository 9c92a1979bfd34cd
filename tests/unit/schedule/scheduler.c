/*
 * Compares the actions of each event with an expected trace. Tasks are named by letters, and attempt IDs
 * start at 1.
 */
#include "coordinator/schedule/scheduler.h"
#include "common/base/buffer.h"

#include <criterion/criterion.h>
#include <inttypes.h>

static sumac_scheduler *scheduler;
static sumac_buffer trace;
static uint64_t now_ms;

static void set_up_scheduler(void)
{
    scheduler = scheduler_new(4, 1);
}

static void tear_down_scheduler(void)
{
    scheduler_destroy(&scheduler);
    buffer_free(&trace);
}

TestSuite(scheduler, .init = set_up_scheduler, .fini = tear_down_scheduler);

static void trace_action(const sumac_scheduler_action *action)
{
    static const char *const ACTION_NAMES[] = {"assign", "cancel", "discard", "commit", "skip", "fail"};
    buffer_printf(&trace, "%s%s", trace.len ? ", " : "", ACTION_NAMES[action->kind]);
    if (action->work)
        buffer_printf(&trace, " %s", (const char *)action->work);
    if (action->attempt_id)
        buffer_printf(&trace, " #%" PRIu64, action->attempt_id);
    if (action->kind == ACTION_ASSIGN)
        buffer_printf(&trace, " to %zu %s %" PRIu64, action->worker_index,
                      action->start_is_known ? "at" : "near", action->start);
}

static const char *send_event(sumac_scheduler_event event)
{
    event.now_ms = now_ms;
    sumac_scheduler_actions actions = scheduler_handle_event(scheduler, event);
    trace.len = 0;
    for (size_t i = 0; i < actions.count; i++)
        trace_action(&actions.items[i]);
    return trace.len ? trace.data : "";
}

static const char *add_worker(size_t worker_index, size_t host_index)
{
    return send_event((sumac_scheduler_event){
        .kind = EVENT_WORKER_JOINED, .worker_index = worker_index, .host_index = host_index});
}

static const char *remove_worker(size_t worker_index)
{
    return send_event((sumac_scheduler_event){.kind = EVENT_WORKER_LOST, .worker_index = worker_index});
}

static const char *add_file(char *name, size_t host_index)
{
    return send_event((sumac_scheduler_event){
        .kind = EVENT_TASK_ADDED,
        .task = {.work = name, .host_index = host_index, .cost_bytes = 100, .end = UINT64_MAX}});
}

static const char *add_range(char *name, uint64_t start, uint64_t end)
{
    return send_event((sumac_scheduler_event){.kind = EVENT_TASK_ADDED,
                                              .task = {name, 0, end - start, start, end, start > 0}});
}

static const char *finish_attempt(size_t worker_index, uint64_t attempt_id, uint64_t start, uint64_t end)
{
    return send_event((sumac_scheduler_event){.kind = EVENT_ATTEMPT_DONE,
                                              .worker_index = worker_index,
                                              .attempt_id = attempt_id,
                                              .start = start,
                                              .end = end});
}

static const char *advance_clock(uint64_t elapsed_ms)
{
    now_ms += elapsed_ms;
    return send_event((sumac_scheduler_event){.kind = EVENT_TICK});
}

#define ASSERT_TRACE(call, expected)                                                                         \
    do {                                                                                                     \
        const char *actual = call;                                                                           \
        cr_assert_str_eq(actual, expected, "%s returned \"%s\"", #call, actual);                             \
    } while (0)

Test(scheduler, assigns_to_every_idle_worker_before_queueing)
{
    add_worker(0, 0);
    add_worker(1, 0);
    ASSERT_TRACE(add_file("a", 0), "assign a #1 to 0 at 0");
    ASSERT_TRACE(add_file("b", 0), "assign b #2 to 1 at 0");
    ASSERT_TRACE(add_file("c", 0), "assign c #3 to 0 at 0");
    cr_assert(scheduler_can_accept_task(scheduler));
    ASSERT_TRACE(add_file("d", 0), "assign d #4 to 1 at 0");
    cr_assert_not(scheduler_can_accept_task(scheduler));
}

Test(scheduler, nothing_is_queued_behind_a_long_task)
{
    add_worker(0, 0);
    add_worker(1, 0);
    add_range("a", 0, GIB);
    add_range("b", GIB, 2 * GIB);
    cr_assert_not(scheduler_can_accept_task(scheduler));
    ASSERT_TRACE(add_file("c", 0), "");
    ASSERT_TRACE(finish_attempt(1, 2, GIB, 2 * GIB), "assign c #3 to 1 at 0");
    cr_assert(scheduler_can_accept_task(scheduler));
    ASSERT_TRACE(add_file("d", 0), "assign d #4 to 1 at 0");
}

Test(scheduler, idle_worker_steals_queued_task)
{
    add_worker(0, 0);
    add_file("a", 0);
    add_file("b", 0);
    ASSERT_TRACE(add_worker(1, 0), "cancel #2, assign b #3 to 1 at 0");
    ASSERT_TRACE(finish_attempt(0, 1, 0, 9), "commit a #1");
    cr_assert_null(scheduler_get_work(scheduler, 0, 2));
    ASSERT_TRACE(finish_attempt(0, 2, 0, 9), "");
    ASSERT_TRACE(finish_attempt(1, 3, 0, 9), "commit b #3");
    cr_assert_eq(scheduler_get_retry_count(scheduler), 0);
}

Test(scheduler, commits_are_in_input_order_and_the_window_is_bounded)
{
    add_worker(0, 0);
    add_worker(1, 0);
    add_file("a", 0);
    uint64_t attempt_id = 2;
    for (; scheduler_can_accept_task(scheduler); attempt_id++) {
        add_file("z", 0);
        ASSERT_TRACE(finish_attempt(1, attempt_id, 0, 9), "");
    }
    cr_assert_eq(attempt_id, 9);
    ASSERT_TRACE(finish_attempt(0, 1, 0, 9),
                 "commit a #1, commit z #2, commit z #3, commit z #4, commit z #5, commit z #6, "
                 "commit z #7, commit z #8");
}

Test(scheduler, wrong_start_offset_is_retried_from_confirmed_offset)
{
    add_worker(0, 0);
    add_worker(1, 0);
    add_range("a", 0, 100);
    ASSERT_TRACE(add_range("b", 100, 200), "assign b #2 to 1 near 100");
    ASSERT_TRACE(finish_attempt(1, 2, 104, 210), "");
    ASSERT_TRACE(finish_attempt(0, 1, 0, 130), "commit a #1, discard #2, assign b #3 to 0 at 130");
    ASSERT_TRACE(finish_attempt(0, 3, 130, 210), "commit b #3");
    cr_assert_eq(scheduler_get_retry_count(scheduler), 1);
}

Test(scheduler, range_inside_one_record_is_skipped)
{
    add_worker(0, 0);
    add_range("a", 0, 10);
    add_range("b", 10, 20);
    ASSERT_TRACE(finish_attempt(0, 1, 0, 35), "commit a #1, cancel #2, skip b");
    ASSERT_TRACE(add_range("c", 20, 30), "skip c");
    ASSERT_TRACE(add_range("d", 30, 40), "assign d #3 to 0 at 35");
}

Test(scheduler, failed_attempt_commits_regardless_of_start_offset)
{
    add_worker(0, 0);
    add_range("a", 0, 10);
    add_range("b", 10, 20);
    finish_attempt(0, 1, 0, 12);
    ASSERT_TRACE(
        send_event((sumac_scheduler_event){.kind = EVENT_ATTEMPT_DONE, .attempt_id = 2, .has_failed = true}),
        "commit b #2");
}

Test(scheduler, late_and_duplicate_responses_are_ignored)
{
    add_worker(0, 0);
    add_file("a", 0);
    ASSERT_TRACE(remove_worker(0), "discard #1");
    cr_assert_eq(scheduler_find_host_without_workers(scheduler), 0);
    ASSERT_TRACE(add_worker(1, 0), "assign a #2 to 1 at 0");
    ASSERT_TRACE(finish_attempt(0, 1, 0, 9), "");
    ASSERT_TRACE(finish_attempt(7, 2, 0, 9), "");
    ASSERT_TRACE(finish_attempt(1, 2, 0, 9), "commit a #2");
    ASSERT_TRACE(finish_attempt(1, 2, 0, 9), "");
    ASSERT_TRACE(remove_worker(0), "");
}

Test(scheduler, only_running_task_fails_after_three_worker_losses)
{
    add_file("a", 0);
    add_file("b", 0);
    for (size_t worker_index = 0; worker_index < 2; worker_index++) {
        add_worker(worker_index, 0);
        remove_worker(worker_index);
    }
    add_worker(2, 0);
    ASSERT_TRACE(remove_worker(2), "fail a, discard #5, discard #6");
}

Test(scheduler, straggler_is_duplicated_once_and_first_response_commits)
{
    for (size_t worker_index = 0; worker_index < 3; worker_index++)
        add_worker(worker_index, 0);
    add_file("a", 0);
    ASSERT_TRACE(advance_clock(900), "");
    ASSERT_TRACE(advance_clock(200), "assign a #2 to 1 at 0");
    ASSERT_TRACE(advance_clock(5000), "");
    ASSERT_TRACE(finish_attempt(1, 2, 0, 9), "cancel #1, commit a #2");
    ASSERT_TRACE(finish_attempt(0, 1, 0, 9), "");
}

Test(scheduler, task_respects_host_affinity)
{
    add_worker(0, 0);
    ASSERT_TRACE(add_file("a", 1), "");
    ASSERT_TRACE(add_file("b", 0), "assign b #1 to 0 at 0");
    cr_assert_eq(scheduler_find_host_without_workers(scheduler), 1);
    ASSERT_TRACE(add_worker(1, 1), "assign a #2 to 1 at 0");
    cr_assert_eq(scheduler_find_host_without_workers(scheduler), HOST_INDEX_NONE);
}
