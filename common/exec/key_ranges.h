/*
 * Divides the key space into BUCKET_COUNT ranges of about equal record count, and partitions records by
 * range.
 */
#pragma once

#include "common/exec/records.h"
#include "common/exec/spill_store.h"

typedef struct {
    sumac_text bounds[BUCKET_COUNT];    /* the lower bound of each range except the first, without `prefix` */
    uint64_t bound_words[BUCKET_COUNT]; /* the first eight bytes of each bound */
    sumac_text prefix;
    sumac_arena arena;
} sumac_key_ranges;

/*
 * Sorts `sample`, which must be non-empty, and chooses the bounds from it. The caller frees `ranges->arena`.
 */
void key_ranges_choose_bounds(sumac_key_ranges *ranges, sumac_record_list *sample);
/* Adds the records of `list` to `store`, as one chunk per range. */
[[nodiscard]] bool key_ranges_partition_records(const sumac_key_ranges *ranges, sumac_record_list *list,
                                                sumac_spill_store *store, sumac_error *err);
