#include "common/base/parallel.h"

#include "common/base/interrupt.h"
#include "common/base/memory.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

typedef struct {
    sumac_parallel_task_fn *run_task;
    void *context;
    size_t task_count;
    atomic_size_t next_task_index, next_thread_index;
    atomic_bool has_failed;
    cpu_set_t cpus;   /* the calling thread's affinity mask */
    sumac_error *err; /* receives the first error */
} thread_pool;

static void run_tasks(thread_pool *pool, size_t thread_index)
{
    sumac_error err;
    for (size_t task_index; !pool->has_failed && (task_index = pool->next_task_index++) < pool->task_count;) {
        bool ok = pool->run_task(pool->context, thread_index, task_index, &err) && interrupt_check(&err);
        if (!ok && !atomic_exchange(&pool->has_failed, true))
            *pool->err = err;
    }
}

static void *run_pool_thread(void *argument)
{
    thread_pool *pool = argument;
    sched_setaffinity(0, sizeof pool->cpus, &pool->cpus);
    run_tasks(pool, ++pool->next_thread_index);
    return nullptr;
}

/*
 * Starts `thread` on a CPU other than the current one. By default the kernel may leave it on its parent's
 * core for the whole duration of a small merge.
 */
static bool start_thread(thread_pool *pool, pthread_t *thread)
{
    cpu_set_t other_cpus = pool->cpus;
    CPU_CLR((size_t)sched_getcpu(), &other_cpus);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (CPU_COUNT(&other_cpus))
        pthread_attr_setaffinity_np(&attributes, sizeof other_cpus, &other_cpus);
    bool is_started = pthread_create(thread, &attributes, run_pool_thread, pool) == 0;
    pthread_attr_destroy(&attributes);
    return is_started;
}

bool parallel_run(size_t thread_count, size_t task_count, sumac_parallel_task_fn *run_task, void *context,
                  sumac_error *err)
{
    thread_pool pool = {.run_task = run_task, .context = context, .task_count = task_count, .err = err};
    size_t max_threads = MIN(thread_count, task_count), started_count = 0;
    pthread_t *threads = MEM_ARRAY(pthread_t, max_threads);
    sched_getaffinity(0, sizeof pool.cpus, &pool.cpus);
    /* If a thread fails to start, the running threads execute all the tasks. */
    while (started_count + 1 < max_threads && start_thread(&pool, &threads[started_count]))
        started_count++;
    run_tasks(&pool, 0);
    for (size_t i = 0; i < started_count; i++)
        pthread_join(threads[i], nullptr);
    free(threads);
    return !pool.has_failed;
}
