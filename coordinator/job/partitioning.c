#include "coordinator/job/partitioning.h"

/* The estimated number of uncompressed bytes per compressed byte. */
constexpr int COMPRESSION_RATIO = 8;
/* Kept small because a streamed partition's rows are buffered in memory until earlier partitions commit. */
constexpr uint64_t STREAMED_PARTITION_BYTES = MIB;
constexpr uint64_t MIN_SPLIT_STREAM_BYTES = MIB;
constexpr uint64_t MIN_FRAME_COUNT = 4;
constexpr uint64_t INITIAL_BLOCK_BYTES = 256 * KIB;
constexpr uint64_t DEFAULT_BLOCK_BYTES = 2 * MIB;
constexpr uint64_t MAX_BLOCK_BYTES = 8 * MIB;

/*
 * Returns true for a compressed file that, as a single partition, would leave most workers idle or delay its
 * streamed rows until the end of the file.
 */
static bool should_split_as_stream(const sumac_stage *stage, const sumac_catalog_entry *entry,
                                   uint64_t total_bytes)
{
    const sumac_job_context *job = stage->job;
    uint64_t size = entry->input.size, requested_bytes = job->options->partition_bytes;
    bool has_multiple_workers =
        job->budget.max_local_workers > 1 || worker_pool_get_parallelism(job->worker_pool, nullptr) > 1;
    return entry->schema->is_decoded && !entry->is_spooled && !entry->schema->is_sequential &&
           !stage->catalog.host_count &&
           size > (requested_bytes ? MIN(requested_bytes, MIN_SPLIT_STREAM_BYTES) : MIN_SPLIT_STREAM_BYTES) &&
           size > total_bytes / 4 * 3 && (has_multiple_workers || plan_sends_all_rows(stage->plan));
}

/* A frame's rows would be too many to hold until the earlier partitions commit. */
static bool should_split_at_frames(const sumac_stage *stage, const sumac_catalog_entry *entry)
{
    uint64_t frame_bytes = entry->schema->frame_bytes;
    return frame_bytes && frame_bytes <= entry->input.size / MIN_FRAME_COUNT && !entry->splitter &&
           !plan_sends_all_rows(stage->plan);
}

static sumac_input_range make_input_range(const sumac_stage *stage, size_t index, uint64_t total_bytes)
{
    const sumac_catalog_entry *entry = catalog_get_entry(&stage->catalog, index);
    const sumac_input_schema *schema = entry->schema;
    sumac_input_range range = {.kind = INPUT_RANGE_SPLITTABLE,
                               .input_index = index,
                               .host_index = entry->host_index,
                               .start = entry->is_spooled ? 0 : schema->data_offset,
                               .end = entry->input.size,
                               .split_bytes = input_schema_get_split_bytes(schema, entry->input.size)};
    bool is_decoded = schema->is_decoded && !entry->is_spooled;
    bool is_stream = entry->splitter || should_split_as_stream(stage, entry, total_bytes);
    if (is_stream && should_split_at_frames(stage, entry))
        is_stream = is_decoded = false;
    if (is_stream)
        range.kind = INPUT_RANGE_STREAM;
    else if (is_decoded)
        range.kind = INPUT_RANGE_UNSPLITTABLE;
    if (is_decoded || entry->splitter)
        range.end = range.start + MAX(entry->input.size, 1) * COMPRESSION_RATIO;
    if (!schema->is_empty && range.start < range.end)
        range.cost_bytes = range.end - range.start + OPEN_COST_BYTES + 64 * entry->packed_schema.len;
    return range;
}

sumac_partitioning partitioning_from_stage(sumac_stage *stage)
{
    sumac_catalog *catalog = &stage->catalog;
    sumac_partitioning partitioning = {};
    for (size_t i = 0; i < catalog->count; i++) {
        partitioning.raw_bytes +=
            catalog_get_entry(catalog, i)->is_cached ? 0 : catalog_get_entry(catalog, i)->input.size;
        partitioning.has_pipe |= catalog_get_entry(catalog, i)->input.kind == INPUT_PIPE;
    }
    sumac_input_range *ranges = paged_arena_alloc(&catalog->input_arena, catalog->count * sizeof *ranges);
    uint64_t *host_cost_bytes = ARENA_ARRAY(&catalog->arena, uint64_t, catalog->host_count + 1);
    size_t range_count = 0;
    for (size_t i = 0; i < catalog->count; i++) {
        sumac_input_range range = make_input_range(stage, i, partitioning.raw_bytes);
        if (range.cost_bytes == 0 || catalog_get_entry(catalog, i)->is_cached)
            continue;
        ranges[range_count++] = range;
        bool is_in_frames =
            range.kind == INPUT_RANGE_SPLITTABLE && catalog_get_entry(catalog, i)->schema->frame_bytes;
        partitioning.cost_bytes += range.cost_bytes * (is_in_frames ? COMPRESSION_RATIO : 1);
        host_cost_bytes[range.host_index] += range.cost_bytes;
    }
    uint64_t partition_bytes = stage->job->options->partition_bytes;
    if (partition_bytes == 0 && plan_sends_all_rows(stage->plan))
        partition_bytes = STREAMED_PARTITION_BYTES;
    partitioning.partitioner = (sumac_partitioner){
        .ranges = ranges,
        .range_count = range_count,
        .host_cost_bytes = host_cost_bytes,
        .is_pool_open = !catalog->host_count && worker_pool_is_open(stage->job->worker_pool),
        .separates_ranges = stage->cache != nullptr,
        .fixed_partition_bytes =
            partition_bytes ? MAX(partition_bytes, partitioning.cost_bytes / (MAX_PARTITION_COUNT / 2)) : 0};
    return partitioning;
}

sumac_partition partitioning_pop_partition(sumac_partitioning *partitioning, const sumac_stage *stage)
{
    sumac_partitioner *partitioner = &partitioning->partitioner;
    const char *host =
        catalog_get_host_name(&stage->catalog, partitioner_peek_range(partitioner)->host_index);
    return partitioner_pop_partition(partitioner, worker_pool_get_parallelism(stage->job->worker_pool, host));
}

sumac_block_sizes partitioning_get_block_sizes(const sumac_stage *stage)
{
    const sumac_job_context *job = stage->job;
    /*
     * Half of the budget covers the workers' copies of the blocks. Each worker holds two blocks, and two more
     * are being split or are queued.
     */
    size_t budget_bytes = job->budget.stream_block_bytes / 2,
           block_limit_bytes =
               budget_bytes / (2 * worker_pool_get_parallelism(job->worker_pool, nullptr) + 2);
    size_t max_bytes = MIN(MAX(block_limit_bytes, INITIAL_BLOCK_BYTES),
                           plan_sends_all_rows(stage->plan) ? STREAMED_PARTITION_BYTES : MAX_BLOCK_BYTES);
    size_t requested_bytes = MIN(job->options->partition_bytes, budget_bytes / 2);
    return (sumac_block_sizes){.initial_bytes = requested_bytes ? requested_bytes : INITIAL_BLOCK_BYTES,
                               .default_bytes =
                                   requested_bytes ? requested_bytes : MIN(max_bytes, DEFAULT_BLOCK_BYTES),
                               .max_bytes = requested_bytes ? requested_bytes : max_bytes,
                               .budget_bytes = budget_bytes,
                               .flushes_slow_pipes = plan_is_streaming(stage->plan)};
}
