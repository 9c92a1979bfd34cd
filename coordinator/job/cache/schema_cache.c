#include "coordinator/job/cache/schema_cache.h"

#include "common/cache/content.h"
#include "common/cache/entry.h"
#include "coordinator/job/cache/key.h"
#include "proto/plan_codec.h"

/* Returns false if there is no valid entry. */
static bool read_schema(const sumac_schema_cache *cache, const sumac_catalog_entry *entry,
                        sumac_buffer *packed)
{
    sumac_cache_reader reader;
    sumac_cache_record record;
    if (!cache_reader_open(cache->directory,
                           cache_make_schema_key(cache->options_digest, cache->catalog, entry), &reader))
        return false;
    bool ok = cache_reader_next_record(&reader, &record) && cache_reader_read_bytes(&reader, &record, packed);
    cache_reader_close(&reader);
    sumac_arena scratch = {};
    ok = ok && input_schema_unpack(buffer_get_text(packed), &scratch);
    arena_free(&scratch);
    return ok;
}

bool schema_cache_load(sumac_schema_cache *cache, const sumac_cache *directory, sumac_catalog *catalog,
                       const sumac_input_options *options, sumac_error *err)
{
    *cache = (sumac_schema_cache){directory, catalog, cache_hash_input_options(*options, directory->seed)};
    sumac_buffer packed = {};
    bool ok = true;
    for (size_t i = 0; ok && i < catalog->count; i++) {
        sumac_catalog_entry *entry = catalog_get_entry(catalog, i);
        const sumac_input *input = &entry->input;
        if (entry->schema || input->kind == INPUT_PIPE || entry->is_coordinator_fd)
            continue;
        if (input->kind == INPUT_S3)
            entry->is_cacheable = input->etag && input->etag[0];
        else if (catalog->host_count)
            entry->is_cacheable = entry->has_content_digest = cache_load_content_digest(
                directory, cache_hash_listing(catalog, entry), &entry->content_digest);
        else
            entry->is_cacheable = cache_wait_for_ctime(input->ctime_ns);
        if (entry->is_cacheable && read_schema(cache, entry, &packed))
            ok = catalog_set_schema(catalog, entry, buffer_get_text(&packed), err);
    }
    buffer_free(&packed);
    return ok;
}

sumac_cache_check schema_cache_get_check(const sumac_schema_cache *cache, const sumac_catalog_entry *entry)
{
    if (!cache->directory || !cache->catalog->host_count)
        return CHECK_NOTHING;
    return entry->has_content_digest ? CHECK_CTIME : CHECK_CTIME_AND_CONTENT;
}

void schema_cache_store(const sumac_schema_cache *cache, sumac_catalog_entry *entry, sumac_text packed_schema,
                        const sumac_cache_check_result *check_result)
{
    if (!cache->directory)
        return;
    if (cache->catalog->host_count)
        entry->is_cacheable = check_result->is_unchanged;
    else if (entry->is_cacheable && entry->input.kind == INPUT_FILE)
        entry->is_cacheable = cache_is_file_unchanged(&entry->input);
    if (!entry->is_cacheable)
        return;
    if (cache->catalog->host_count && !entry->has_content_digest) {
        entry->has_content_digest = true;
        entry->content_digest = check_result->content;
        cache_store_content_digest(cache->directory, cache_hash_listing(cache->catalog, entry),
                                   entry->content_digest);
    }
    sumac_cache_writer writer = {.cache = cache->directory,
                                 .key = cache_make_schema_key(cache->options_digest, cache->catalog, entry)};
    cache_writer_append(&writer, 0, 0, packed_schema);
    cache_writer_publish(&writer, (sumac_cache_summary){});
}
