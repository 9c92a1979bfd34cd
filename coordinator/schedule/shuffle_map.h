/*
 * Tracks the scan outputs that workers hold, and divides their buckets into merge tasks. Like the scheduler,
 * it has no clock and no I/O.
 *
 * A shuffle runs in rounds. Each merges the buckets that remain, and is followed by a new scan for each
 * output that was lost with buckets remaining. A merge task reads the outputs of one zone, a set of workers
 * that can reach one another. Each bucket of each output is merged by exactly one committed task.
 */
#pragma once

#include "common/plan/buckets.h"

typedef struct {
    size_t worker_index;
    uint64_t attempt_id, size_bytes;
    sumac_bucket_set merged_buckets;
    bool is_lost;
    unsigned loss_count;
    size_t zone_index; /* set by the caller before each round */
} sumac_shuffle_output;

/* A zero-initialized map is empty. */
typedef struct {
    sumac_shuffle_output *outputs;
    size_t output_count, output_capacity;
} sumac_shuffle_map;

typedef struct {
    size_t zone_index;
    sumac_bucket_range buckets;
} sumac_merge_task;

void shuffle_map_free(sumac_shuffle_map *map);

void shuffle_map_add_output(sumac_shuffle_map *map, size_t worker_index, uint64_t attempt_id,
                            uint64_t size_bytes);
/* Records a new scan for a lost output. A `size_bytes` of 0 means that the coordinator has its buckets. */
void shuffle_map_replace_output(sumac_shuffle_map *map, size_t output_index, size_t worker_index,
                                uint64_t attempt_id, uint64_t size_bytes);
/* Marks the worker's outputs that have buckets remaining as lost. */
void shuffle_map_lose_worker(sumac_shuffle_map *map, size_t worker_index);

static inline bool shuffle_output_is_merged(const sumac_shuffle_output *output)
{
    return bucket_set_count(&output->merged_buckets) == BUCKET_COUNT;
}

static inline bool shuffle_output_is_in_task(const sumac_shuffle_output *output, sumac_merge_task task)
{
    return output->zone_index == task.zone_index &&
           !bucket_set_contains(&output->merged_buckets, task.buckets.first);
}

/* Returns the size that pays for a task's connections to every holder of the zone. */
uint64_t shuffle_map_get_min_task_bytes(const sumac_shuffle_map *map, size_t zone_index,
                                        uint64_t min_held_bytes);
/*
 * Writes the merge tasks of a zone to `tasks`, and returns their count. It aims at one for each of
 * `worker_count` workers, and at `min_task_bytes` or more for each.
 */
size_t shuffle_map_plan_tasks(const sumac_shuffle_map *map, size_t zone_index, size_t worker_count,
                              uint64_t min_task_bytes, sumac_merge_task tasks[static BUCKET_COUNT]);
void shuffle_map_commit_task(sumac_shuffle_map *map, sumac_merge_task task);
