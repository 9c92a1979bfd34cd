/* The key of a cache entry: everything that determines the frames of one input. */
#pragma once

#include "common/plan/time_filter.h"
#include "coordinator/job/catalog.h"

/* Hashes the part of `plan` that workers execute, except the bounds of `filter`, its time range. */
sumac_digest cache_hash_plan(const sumac_plan *plan, const sumac_time_filter *filter, uint64_t seed);
/* `content` identifies the bytes of `entry`. The entry's name is included only if `plan` can read it. */
sumac_digest cache_make_key(sumac_digest plan_digest, const sumac_plan *plan, const sumac_catalog *catalog,
                            const sumac_catalog_entry *entry, sumac_digest content);
/* Hashes the location and metadata of `entry`. */
sumac_digest cache_hash_listing(const sumac_catalog *catalog, const sumac_catalog_entry *entry);
/* Stands for the content of an S3 object that has an ETag. */
sumac_digest cache_hash_object(const sumac_catalog *catalog, const sumac_catalog_entry *entry);

/* These two make the key of an input's schema. */
sumac_digest cache_hash_input_options(sumac_input_options options, uint64_t seed);
sumac_digest cache_make_schema_key(sumac_digest options_digest, const sumac_catalog *catalog,
                                   const sumac_catalog_entry *entry);
