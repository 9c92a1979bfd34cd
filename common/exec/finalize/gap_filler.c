#include "common/exec/finalize/gap_filler.h"

#include "common/base/interrupt.h"
#include "common/base/memory.h"
#include "common/batch/batch.h"
#include "common/plan/grouping.h"

#include <pthread.h>

constexpr uint64_t MAX_ADDED_ROWS = 10'000'000;
/* Buckets vary in length, so they are found by probing every quarter of their nominal width. */
constexpr int64_t PROBE_STEP_PERCENT = 25;

/* Evenly spaced buckets, from bucket `first_index` up to the next run's. */
typedef struct {
    size_t first_index;
    sumac_time first_time;
    int64_t step;
} bucket_run;

struct sumac_gap_filler {
    const sumac_plan *plan;
    pthread_mutex_t lock;
    sumac_time first_time, last_time;
    uint64_t observed_count;
    bucket_run *runs;
    size_t run_count, run_capacity, bucket_count;
    sumac_time last_bucket;
    _Atomic uint64_t added_count;
};

sumac_gap_filler *gap_filler_new(const sumac_plan *plan)
{
    sumac_gap_filler *filler = MEM_NEW(sumac_gap_filler);
    *filler = (sumac_gap_filler){
        .plan = plan, .lock = PTHREAD_MUTEX_INITIALIZER, .first_time = INT64_MAX, .last_time = INT64_MIN};
    return filler;
}

void gap_filler_destroy(sumac_gap_filler **filler)
{
    if (*filler)
        free((*filler)->runs);
    free(*filler);
    *filler = nullptr;
}

void gap_filler_observe_times(sumac_gap_filler *filler, const sumac_time *times, size_t count)
{
    pthread_mutex_lock(&filler->lock);
    for (size_t i = 0; i < count; i++) {
        if (times[i] == WORD_NULL)
            continue;
        filler->first_time = MIN(filler->first_time, times[i]);
        filler->last_time = MAX(filler->last_time, times[i]);
        filler->observed_count++;
    }
    pthread_mutex_unlock(&filler->lock);
}

static bool fail_too_many_rows(sumac_error *err)
{
    return sumac_fail(err, SUMAC_ELIMIT,
                      "Use wider buckets or fewer keys, or exclude outlying times with --where.",
                      "--fill-gaps is over the limit of 10,000,000 added rows");
}

static void append_bucket(sumac_gap_filler *filler, sumac_time time)
{
    bucket_run *run = filler->run_count ? &filler->runs[filler->run_count - 1] : nullptr;
    if (run && run->first_index + 1 == filler->bucket_count) {
        run->step = time - filler->last_bucket;
    } else if (!run || run->step != time - filler->last_bucket) {
        MEM_RESERVE(filler->runs, filler->run_capacity, filler->run_count + 1);
        filler->runs[filler->run_count++] = (bucket_run){filler->bucket_count, time, 1};
    }
    filler->last_bucket = time;
    filler->bucket_count++;
}

/* Appends the new buckets among `probed`. Returns false once they reach the last time. */
static bool append_buckets(sumac_gap_filler *filler, const sumac_time *probed)
{
    for (size_t i = 0; i < BATCH_ROWS; i++) {
        if (probed[i] == WORD_NULL || probed[i] > filler->last_time)
            return false;
        if (!filler->bucket_count || probed[i] > filler->last_bucket)
            append_bucket(filler, probed[i]);
    }
    return true;
}

bool gap_filler_list_buckets(sumac_gap_filler *filler, sumac_error *err)
{
    const sumac_plan *plan = filler->plan;
    const sumac_gap_plan *gaps = &plan->finalize.gaps;
    int64_t origins[BATCH_ROWS], distances[BATCH_ROWS];
    sumac_column *columns = MEM_ARRAY(sumac_column, plan_get_finalize_column_count(plan));
    columns[gaps->time_key].vector =
        (sumac_vector){.type = plan->finalize.passes->order.items->type, .words = origins};
    columns[plan->key_count + plan->aggregate_count].vector =
        (sumac_vector){.type = TYPE_NUMBER, .words = distances};
    sumac_evaluator *eval = evaluator_new(plan->finalize.exprs, false);
    bool ok = true, has_more = filler->observed_count > 0;
    for (int64_t probe_index = 0; ok && has_more;) {
        for (size_t i = 0; i < BATCH_ROWS; i++) {
            origins[i] = filler->first_time;
            distances[i] = number_make_narrow(PROBE_STEP_PERCENT * probe_index++, 2);
        }
        evaluator_begin_batch(eval, columns);
        has_more = append_buckets(
            filler,
            evaluator_compute_vector(eval, gaps->bucket, (sumac_selection){.count = BATCH_ROWS}).words);
        ok = interrupt_check(err) &&
             (filler->bucket_count <= MAX_ADDED_ROWS + filler->observed_count || fail_too_many_rows(err));
    }
    evaluator_destroy(&eval);
    free(columns);
    return ok;
}

/* The bucket at `index`, which is in `run` or just past its end. */
typedef struct {
    const bucket_run *run;
    size_t index;
} bucket_cursor;

static size_t get_run_end(const sumac_gap_filler *filler, const bucket_run *run)
{
    return run + 1 < filler->runs + filler->run_count ? run[1].first_index : filler->bucket_count;
}

/* Returns the first bucket that is not before `time`. NULL is after every bucket. */
static bucket_cursor find_bucket(const sumac_gap_filler *filler, sumac_time time)
{
    if (time == WORD_NULL || filler->run_count == 0)
        return (bucket_cursor){.index = filler->bucket_count};
    size_t low = 0, high = filler->run_count;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        if (filler->runs[middle].first_time < time)
            low = middle;
        else
            high = middle;
    }
    const bucket_run *run = &filler->runs[low];
    size_t earlier_count = time > run->first_time ? (size_t)howmany(time - run->first_time, run->step) : 0;
    return (bucket_cursor){run, MIN(run->first_index + earlier_count, get_run_end(filler, run))};
}

/* A batch of added groups. Each copies its other keys from one of `groups`. */
typedef struct {
    sumac_gap_filler *filler;
    size_t thread_index;
    const sumac_group_rows *groups;
    sumac_group_rows_fn *on_rows;
    void *context;
    uint16_t source_rows[BATCH_ROWS];
    sumac_time times[BATCH_ROWS];
    size_t count;
} gap_batch;

[[nodiscard]] static bool flush_batch(gap_batch *batch, sumac_error *err)
{
    const sumac_plan *plan = batch->filler->plan;
    sumac_arena arena = {};
    sumac_vector *columns = ARENA_ARRAY(&arena, sumac_vector, plan_get_finalize_column_count(plan));
    for (size_t i = 0; i < plan->key_count; i++)
        columns[i] = vector_gather_rows(batch->groups->columns[i], batch->source_rows, batch->count, &arena);
    columns[plan->finalize.gaps.time_key].words = batch->times;
    const sumac_vector zeros = {.type = TYPE_NUMBER,
                                .words = ARENA_ARRAY(&arena, sumac_number, batch->count)};
    for (size_t i = 0; i < plan->aggregate_count; i++)
        columns[plan->key_count + i] =
            plan->aggregates[i].function->flags & AGG_IS_COUNT
                ? zeros
                : vector_make_nulls(aggregate_get_result_type(&plan->aggregates[i]), batch->count, &arena);
    bool ok = batch->on_rows(batch->context, batch->thread_index,
                             &(sumac_group_rows){columns, batch->groups->set, batch->count}, err);
    batch->count = 0;
    arena_free(&arena);
    return ok;
}

/* Adds the buckets from `start_time` up to, but excluding, `end_time` to the series of `source_row`. */
[[nodiscard]] static bool add_buckets(gap_batch *batch, size_t source_row, sumac_time start_time,
                                      sumac_time end_time, sumac_error *err)
{
    bucket_cursor next = find_bucket(batch->filler, start_time);
    size_t end = find_bucket(batch->filler, end_time).index;
    if (next.index < end && (batch->filler->added_count += end - next.index) > MAX_ADDED_ROWS)
        return fail_too_many_rows(err);
    for (; next.run && next.index < end; next.index++) {
        next.run += next.index == get_run_end(batch->filler, next.run);
        batch->source_rows[batch->count] = (uint16_t)source_row;
        batch->times[batch->count++] =
            next.run->first_time + (int64_t)(next.index - next.run->first_index) * next.run->step;
        if (batch->count == BATCH_ROWS && !flush_batch(batch, err))
            return false;
    }
    return true;
}

bool gap_filler_add_rows(sumac_gap_filler *filler, size_t thread_index, const sumac_group_rows *groups,
                         const sumac_number *row_numbers, const sumac_time *next_times,
                         sumac_group_rows_fn *on_rows, void *context, sumac_error *err)
{
    size_t time_key = filler->plan->finalize.gaps.time_key;
    if (!grouping_set_has_key(groups->set, time_key))
        return true;
    gap_batch batch = {.filler = filler,
                       .thread_index = thread_index,
                       .groups = groups,
                       .on_rows = on_rows,
                       .context = context};
    for (size_t row = 0; row < groups->count; row++) {
        sumac_time time = groups->columns[time_key].words[row];
        if (number_get_coefficient(row_numbers[row]) == 1 &&
            !add_buckets(&batch, row, filler->first_time, time, err))
            return false;
        if (time != WORD_NULL && !add_buckets(&batch, row, time + 1, next_times[row], err))
            return false;
    }
    return batch.count == 0 || flush_batch(&batch, err);
}
