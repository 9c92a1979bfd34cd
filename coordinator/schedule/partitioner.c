#include "coordinator/schedule/partitioner.h"

constexpr uint64_t MIN_SHARE_BYTES = 4 * MIB;
constexpr uint64_t MAX_SHARE_BYTES = GIB;
/* Below this size, a second worker does not reduce the scan time. */
constexpr uint64_t MIN_SPLIT_BYTES = 256 * KIB;
constexpr int MAX_RANGES_PER_PARTITION = 1024;
constexpr int MIN_SHARE_DIVISOR = 24;
constexpr int RAMP_GROWTH_FACTOR = 4;

const sumac_input_range *partitioner_peek_range(const sumac_partitioner *self)
{
    return self->next_range_index < self->range_count ? &self->ranges[self->next_range_index] : nullptr;
}

static bool is_first_range_of_host(const sumac_partitioner *self, size_t index)
{
    return index == 0 || self->ranges[index].host_index != self->ranges[index - 1].host_index;
}

static void begin_host(sumac_partitioner *self)
{
    self->host_remaining_bytes = self->host_partition_count = 0;
    if (self->host_cost_bytes) {
        self->host_remaining_bytes = self->host_cost_bytes[self->ranges[self->next_range_index].host_index];
        return;
    }
    for (size_t i = self->next_range_index;
         i < self->range_count && (i == self->next_range_index || !is_first_range_of_host(self, i)); i++)
        self->host_remaining_bytes += self->ranges[i].cost_bytes;
}

/*
 * The share when the final number of workers is unknown. Shares start small and grow after each round, and
 * start over when the pool has grown by a quarter, so that most of the input remains for the workers that are
 * joining.
 */
static uint64_t compute_open_pool_share(sumac_partitioner *self, size_t worker_count)
{
    if (self->host_partition_count++ == 0)
        self->total_bytes = self->host_remaining_bytes;
    if (worker_count > self->ramp.worker_count + self->ramp.worker_count / 4) {
        self->ramp = (sumac_partition_ramp){.worker_count = worker_count, .max_share_bytes = MIN_SHARE_BYTES};
    } else if (self->ramp.partition_count >= worker_count) {
        self->ramp.partition_count = 0;
        self->ramp.max_share_bytes = MIN(self->ramp.max_share_bytes * RAMP_GROWTH_FACTOR, MAX_SHARE_BYTES);
    }
    self->ramp.partition_count++;
    uint64_t total_share = howmany(self->total_bytes, worker_count);
    uint64_t min_share =
        MAX(MAX(total_share / MIN_SHARE_DIVISOR, MIN(total_share / 4, MIN_SHARE_BYTES)), MIN_SPLIT_BYTES);
    return MIN(MAX(self->host_remaining_bytes / worker_count, min_share), self->ramp.max_share_bytes);
}

static uint64_t compute_next_share(sumac_partitioner *self, size_t worker_count)
{
    if (self->fixed_partition_bytes)
        return self->fixed_partition_bytes;
    if (self->is_pool_open)
        return compute_open_pool_share(self, worker_count);
    uint64_t even_share = howmany(self->host_remaining_bytes, worker_count);
    if (self->host_partition_count == 0) {
        bool is_only_round = worker_count == 1 || even_share < 2 * MIN_SHARE_BYTES;
        self->first_share_bytes = MIN(
            is_only_round ? MAX(even_share, MIN_SPLIT_BYTES) : even_share - even_share / 10, MAX_SHARE_BYTES);
    }
    if (self->host_partition_count++ < worker_count)
        return self->first_share_bytes;
    uint64_t min_share = MAX(self->first_share_bytes / MIN_SHARE_DIVISOR, MIN_SHARE_BYTES);
    return MIN(self->host_remaining_bytes < min_share + min_share / 2 ? self->host_remaining_bytes
                                                                      : MAX(even_share, min_share),
               MAX_SHARE_BYTES);
}

static void split_range(sumac_partitioner *self, sumac_partition *partition, uint64_t share_bytes)
{
    const sumac_input_range *range = &self->ranges[self->next_range_index];
    if (range->split_bytes)
        share_bytes =
            MAX((share_bytes + range->split_bytes / 2) / range->split_bytes, 1) * range->split_bytes;
    uint64_t remaining_bytes = range->end - partition->start,
             min_tail_bytes = MAX(self->fixed_partition_bytes ? 0 : share_bytes / 8, range->split_bytes / 2);
    if (range->kind == INPUT_RANGE_SPLITTABLE && remaining_bytes > share_bytes &&
        remaining_bytes - share_bytes > min_tail_bytes) {
        partition->end = partition->start + share_bytes;
        partition->cost_bytes = share_bytes;
        self->consumed_bytes += share_bytes;
    } else {
        partition->cost_bytes = range->cost_bytes - self->consumed_bytes;
        self->consumed_bytes = 0;
        self->next_range_index++;
    }
}

static void append_whole_ranges(sumac_partitioner *self, sumac_partition *partition, uint64_t share_bytes)
{
    for (; self->next_range_index < self->range_count && partition->range_count < MAX_RANGES_PER_PARTITION;
         self->next_range_index++, partition->range_count++) {
        const sumac_input_range *range = &self->ranges[self->next_range_index];
        if (range->kind == INPUT_RANGE_STREAM || is_first_range_of_host(self, self->next_range_index) ||
            range->cost_bytes > share_bytes || partition->cost_bytes + range->cost_bytes / 2 > share_bytes)
            return;
        partition->cost_bytes += range->cost_bytes;
    }
}

sumac_partition partitioner_pop_partition(sumac_partitioner *self, size_t worker_count)
{
    const sumac_input_range *range = &self->ranges[self->next_range_index];
    if (self->consumed_bytes == 0 && is_first_range_of_host(self, self->next_range_index))
        begin_host(self);
    sumac_partition partition = {.first_range_index = self->next_range_index,
                                 .range_count = 1,
                                 .start = range->start + self->consumed_bytes,
                                 .end = UINT64_MAX,
                                 .is_chained = self->consumed_bytes > 0};
    uint64_t share_bytes = compute_next_share(self, MAX(worker_count, 1));
    split_range(self, &partition, share_bytes);
    if (!self->separates_ranges && !partition.is_chained && partition.end == UINT64_MAX &&
        range->kind != INPUT_RANGE_STREAM)
        append_whole_ranges(self, &partition, share_bytes);
    self->host_remaining_bytes -= partition.cost_bytes;
    return partition;
}
