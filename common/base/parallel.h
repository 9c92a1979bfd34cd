/* Runs indexed tasks on several threads. */
#pragma once

#include "common/base/error.h"

#include <stddef.h>

/* `thread_index` is less than the thread count, and concurrent tasks never share one. */
typedef bool sumac_parallel_task_fn(void *context, size_t thread_index, size_t task_index, sumac_error *err);

/*
 * Runs `task_count` tasks. They start in index order, so a task may wait for an earlier one. No task starts
 * after a failure or an interrupt. The calling thread has `thread_index` 0.
 */
[[nodiscard]] bool parallel_run(size_t thread_count, size_t task_count, sumac_parallel_task_fn *run_task,
                                void *context, sumac_error *err);
