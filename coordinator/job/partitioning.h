/* Decides how a stage's inputs are partitioned among workers, once their schemas are known. */
#pragma once

#include "coordinator/job/stage.h"
#include "coordinator/schedule/partitioner.h"

/* The cost of opening an input, in bytes of uncompressed text. */
constexpr size_t OPEN_COST_BYTES = 32 * KIB;

typedef struct {
    sumac_partitioner partitioner; /* the coordinator splits each INPUT_RANGE_STREAM range into blocks */
    uint64_t cost_bytes;
    uint64_t raw_bytes; /* total size of all inputs except pipes */
    bool has_pipe;
} sumac_partitioning;

/* Allocates the input ranges in the catalog's arena. */
sumac_partitioning partitioning_from_stage(sumac_stage *stage);
/* Returns the next partition. At least one must remain. */
sumac_partition partitioning_pop_partition(sumac_partitioning *partitioning, const sumac_stage *stage);
sumac_block_sizes partitioning_get_block_sizes(const sumac_stage *stage);
