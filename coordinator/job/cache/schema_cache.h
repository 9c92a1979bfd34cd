/*
 * Caches the schemas of inputs by their metadata, so that a rerun does not even sample an unchanged file. The
 * worker that samples a file of --local-files also hashes it, because the coordinator cannot.
 */
#pragma once

#include "common/cache/directory.h"
#include "coordinator/job/catalog.h"

typedef struct {
    const sumac_cache *directory;
    sumac_catalog *catalog;
    sumac_digest options_digest;
} sumac_schema_cache;

/* Initializes `cache`, and sets the schema of each input that has a valid entry. `options` are those that the
 * workers infer with. */
[[nodiscard]] bool schema_cache_load(sumac_schema_cache *cache, const sumac_cache *directory,
                                     sumac_catalog *catalog, const sumac_input_options *options,
                                     sumac_error *err);
/* Returns what the worker that samples `entry` must check. */
sumac_cache_check schema_cache_get_check(const sumac_schema_cache *cache, const sumac_catalog_entry *entry);
/* Stores the schema that a worker has just inferred for `entry`, unless the input has changed. */
void schema_cache_store(const sumac_schema_cache *cache, sumac_catalog_entry *entry, sumac_text packed_schema,
                        const sumac_cache_check_result *check_result);
