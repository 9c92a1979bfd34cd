#include "coordinator/schedule/shuffle_map.h"

#include "common/base/memory.h"

/* A task merges at least this many times the smallest held partial. */
constexpr uint64_t MIN_TASK_RATIO = 4;
/* A task opens at most about this many connections for each such partial that it merges. */
constexpr uint64_t CONNECTIONS_PER_PARTIAL = 4;

void shuffle_map_free(sumac_shuffle_map *map)
{
    free(map->outputs);
    *map = (sumac_shuffle_map){};
}

void shuffle_map_add_output(sumac_shuffle_map *map, size_t worker_index, uint64_t attempt_id,
                            uint64_t size_bytes)
{
    MEM_RESERVE(map->outputs, map->output_capacity, map->output_count + 1);
    map->outputs[map->output_count] = (sumac_shuffle_output){};
    shuffle_map_replace_output(map, map->output_count++, worker_index, attempt_id, size_bytes);
}

void shuffle_map_replace_output(sumac_shuffle_map *map, size_t output_index, size_t worker_index,
                                uint64_t attempt_id, uint64_t size_bytes)
{
    sumac_shuffle_output *output = &map->outputs[output_index];
    output->worker_index = worker_index;
    output->attempt_id = attempt_id;
    output->size_bytes = size_bytes;
    output->is_lost = false;
    if (size_bytes == 0)
        bucket_set_add_range(&output->merged_buckets, (sumac_bucket_range){0, BUCKET_COUNT});
}

void shuffle_map_lose_worker(sumac_shuffle_map *map, size_t worker_index)
{
    for (size_t i = 0; i < map->output_count; i++) {
        sumac_shuffle_output *output = &map->outputs[i];
        if (output->worker_index == worker_index && !output->is_lost && !shuffle_output_is_merged(output)) {
            output->is_lost = true;
            output->loss_count++;
        }
    }
}

uint64_t shuffle_map_get_min_task_bytes(const sumac_shuffle_map *map, size_t zone_index,
                                        uint64_t min_held_bytes)
{
    size_t worker_count = 0, holder_count = 0;
    for (size_t i = 0; i < map->output_count; i++)
        worker_count = MAX(worker_count, map->outputs[i].worker_index + 1);
    bool *is_holder = MEM_ARRAY(bool, worker_count);
    for (size_t i = 0; i < map->output_count; i++) {
        const sumac_shuffle_output *output = &map->outputs[i];
        if (output->zone_index != zone_index || shuffle_output_is_merged(output))
            continue;
        holder_count += !is_holder[output->worker_index];
        is_holder[output->worker_index] = true;
    }
    free(is_holder);
    return min_held_bytes * MAX(holder_count / CONNECTIONS_PER_PARTIAL, MIN_TASK_RATIO);
}

/* The buckets of a zone that remain, as runs in which the same outputs remain. */
typedef struct {
    bool is_remaining[BUCKET_COUNT], starts_run[BUCKET_COUNT];
    size_t remaining_count;
    uint64_t size_bytes;
} zone_summary;

static zone_summary summarize_zone(const sumac_shuffle_map *map, size_t zone_index)
{
    zone_summary zone = {};
    for (size_t i = 0; i < map->output_count; i++) {
        const sumac_shuffle_output *output = &map->outputs[i];
        if (output->zone_index != zone_index || shuffle_output_is_merged(output))
            continue;
        zone.size_bytes += output->size_bytes;
        bool was_merged = true;
        for (size_t bucket_index = 0; bucket_index < BUCKET_COUNT; bucket_index++) {
            bool is_merged = bucket_set_contains(&output->merged_buckets, bucket_index);
            zone.remaining_count += !is_merged && !zone.is_remaining[bucket_index];
            zone.is_remaining[bucket_index] |= !is_merged;
            zone.starts_run[bucket_index] |= is_merged != was_merged;
            was_merged = is_merged;
        }
    }
    return zone;
}

size_t shuffle_map_plan_tasks(const sumac_shuffle_map *map, size_t zone_index, size_t worker_count,
                              uint64_t min_task_bytes, sumac_merge_task tasks[static BUCKET_COUNT])
{
    zone_summary zone = summarize_zone(map, zone_index);
    size_t share_count = MAX(
        MIN(MIN(worker_count, BUCKET_COUNT), min_task_bytes ? zone.size_bytes / min_task_bytes : SIZE_MAX),
        1);
    size_t task_count = 0, last_share = 0;
    for (uint16_t bucket_index = 0, rank = 0; bucket_index < BUCKET_COUNT; bucket_index++) {
        if (!zone.is_remaining[bucket_index])
            continue;
        size_t share = rank++ * share_count / zone.remaining_count;
        if (task_count == 0 || zone.starts_run[bucket_index] || share != last_share)
            tasks[task_count++] = (sumac_merge_task){zone_index, {bucket_index, bucket_index}};
        tasks[task_count - 1].buckets.end++;
        last_share = share;
    }
    return task_count;
}

void shuffle_map_commit_task(sumac_shuffle_map *map, sumac_merge_task task)
{
    for (size_t i = 0; i < map->output_count; i++) {
        sumac_shuffle_output *output = &map->outputs[i];
        if (output->zone_index == task.zone_index)
            bucket_set_add_range(&output->merged_buckets, task.buckets);
        output->is_lost &= !shuffle_output_is_merged(output);
    }
}
