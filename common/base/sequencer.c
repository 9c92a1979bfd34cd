#include "common/base/sequencer.h"

#include "common/base/memory.h"

#include <pthread.h>

struct sumac_sequencer {
    sumac_parallel_task_fn *run_task;
    void *context;
    pthread_mutex_t lock;
    pthread_cond_t next_task_changed;
    size_t next_task_index; /* the first task that is not complete */
    bool has_failed;
    size_t task_indexes[]; /* the current task of each thread */
};

sumac_sequencer *sequencer_new(size_t thread_capacity)
{
    sumac_sequencer *sequencer = mem_calloc(1, sizeof *sequencer + thread_capacity * sizeof(size_t));
    *sequencer =
        (sumac_sequencer){.lock = PTHREAD_MUTEX_INITIALIZER, .next_task_changed = PTHREAD_COND_INITIALIZER};
    return sequencer;
}

void sequencer_destroy(sumac_sequencer **sequencer)
{
    free(*sequencer);
    *sequencer = nullptr;
}

bool sequencer_wait_for_preceding_tasks(sumac_sequencer *sequencer, size_t thread_index)
{
    pthread_mutex_lock(&sequencer->lock);
    while (sequencer->next_task_index != sequencer->task_indexes[thread_index] && !sequencer->has_failed)
        pthread_cond_wait(&sequencer->next_task_changed, &sequencer->lock);
    bool ok = !sequencer->has_failed;
    pthread_mutex_unlock(&sequencer->lock);
    return ok;
}

[[nodiscard]] static bool run_and_complete_task(void *context, size_t thread_index, size_t task_index,
                                                sumac_error *err)
{
    sumac_sequencer *sequencer = context;
    sequencer->task_indexes[thread_index] = task_index;
    bool ok = sequencer->run_task(sequencer->context, thread_index, task_index, err);
    if (ok && !sequencer_wait_for_preceding_tasks(sequencer, thread_index))
        return true;
    pthread_mutex_lock(&sequencer->lock);
    sequencer->next_task_index = task_index + 1;
    sequencer->has_failed |= !ok;
    pthread_cond_broadcast(&sequencer->next_task_changed);
    pthread_mutex_unlock(&sequencer->lock);
    return ok;
}

bool sequencer_run(sumac_sequencer *sequencer, size_t thread_count, size_t task_count,
                   sumac_parallel_task_fn *run_task, void *context, sumac_error *err)
{
    sequencer->run_task = run_task;
    sequencer->context = context;
    return parallel_run(thread_count, task_count, run_and_complete_task, sequencer, err);
}
