/* One round of a shuffle: a merge task for each range of buckets that remains in each zone. */
#pragma once

#include "coordinator/job/phase.h"
#include "coordinator/schedule/shuffle_map.h"

typedef struct {
    sumac_stage *stage;
    sumac_shuffle_map *map;       /* has no lost output */
    const char *const *endpoints; /* of each output's holder */
    bool is_host_scoped;          /* workers fetch only from their own host */
    uint64_t min_held_bytes;
} sumac_merge_round;

/*
 * Commits the tasks that succeed to the map and the collector. Sets `*unreachable_index` to an output whose
 * holder failed to serve it although it is alive, or to SIZE_MAX.
 */
[[nodiscard]] bool merge_round_run(const sumac_merge_round *round, size_t *unreachable_index,
                                   sumac_error *err);
