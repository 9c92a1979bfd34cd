/* The hash buckets into which groups are partitioned, and ranges and sets of them. */
#pragma once

#include "common/base/macros.h"

/* An oversized bucket is repartitioned by the next byte of the hash, up to BUCKET_MAX_DEPTH times. */
constexpr size_t BUCKET_COUNT = 256;
constexpr int BUCKET_MAX_DEPTH = 3;

typedef struct {
    uint16_t first, end;
} sumac_bucket_range;

typedef struct {
    uint64_t words[BUCKET_COUNT / 64];
} sumac_bucket_set;

static inline bool bucket_set_contains(const sumac_bucket_set *set, size_t bucket_index)
{
    return set->words[bucket_index / 64] >> bucket_index % 64 & 1;
}

static inline size_t bucket_set_count(const sumac_bucket_set *set)
{
    size_t count = 0;
    for (size_t i = 0; i < countof(set->words); i++)
        count += (size_t)__builtin_popcountll(set->words[i]);
    return count;
}

static inline void bucket_set_add_range(sumac_bucket_set *set, sumac_bucket_range range)
{
    for (size_t bucket_index = range.first; bucket_index < range.end; bucket_index++)
        set->words[bucket_index / 64] |= UINT64_C(1) << bucket_index % 64;
}
