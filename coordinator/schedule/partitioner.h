/*
 * Splits inputs into partitions, one at a time. Each partition produces its own partial, which favors few
 * partitions, but a long final partition leaves workers idle. The workers therefore first share 90% of the
 * cost equally, and each later partition is one worker's share of the remainder.
 */
#pragma once

#include "common/base/macros.h"

typedef enum : uint8_t {
    INPUT_RANGE_SPLITTABLE,
    INPUT_RANGE_UNSPLITTABLE, /* one reader must scan the entire range */
    INPUT_RANGE_STREAM,       /* the partitioner neither splits it nor combines it with others */
} sumac_input_range_kind;

/* The byte range that holds the records of one input. */
typedef struct {
    sumac_input_range_kind kind;
    size_t input_index, host_index;
    uint64_t start, end;
    uint64_t split_bytes; /* if nonzero, each partition spans a multiple of it */
    uint64_t cost_bytes;  /* uncompressed size plus the cost of opening the input */
} sumac_input_range;

/* A part of one input range, or several whole input ranges. */
typedef struct {
    size_t first_range_index, range_count;
    uint64_t start, end; /* in the first range; `end` is UINT64_MAX in a range's last partition */
    uint64_t cost_bytes;
    bool is_chained; /* continues the previous partition's range */
} sumac_partition;

typedef struct {
    size_t worker_count;    /* when the ramp started */
    size_t partition_count; /* in the current round */
    uint64_t max_share_bytes;
} sumac_partition_ramp;

/* Set the fields before `next_range_index` and zero the others. */
typedef struct {
    const sumac_input_range *ranges;
    size_t range_count;
    const uint64_t
        *host_cost_bytes;           /* optional: the sums by host index, which spare a pass over the ranges */
    uint64_t fixed_partition_bytes; /* 0 selects adaptive sizes */
    bool separates_ranges;          /* no partition has more than one range */
    bool is_pool_open;              /* any number of workers may still join */

    size_t next_range_index;
    uint64_t consumed_bytes;                          /* of the next range */
    uint64_t host_remaining_bytes, first_share_bytes; /* in the units of `cost_bytes` */
    size_t host_partition_count;                      /* partitions created for the current host */
    uint64_t total_bytes; /* this field and the next are used only if `is_pool_open` */
    sumac_partition_ramp ramp;
} sumac_partitioner;

/* Returns the first range of the next partition, or NULL if none remains. */
const sumac_input_range *partitioner_peek_range(const sumac_partitioner *self);
/* Returns the next partition. `worker_count` is the number of workers that can read its first range. */
sumac_partition partitioner_pop_partition(sumac_partitioner *self, size_t worker_count);
