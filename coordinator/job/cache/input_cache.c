#include "coordinator/job/cache/input_cache.h"

#include "common/base/hash_map.h"
#include "common/base/interrupt.h"
#include "common/base/memory.h"
#include "common/base/parallel.h"
#include "common/base/sysinfo.h"
#include "common/cache/content.h"
#include "common/cache/entry.h"
#include "common/plan/scan_stats.h"
#include "coordinator/job/cache/key.h"

/* Every other kind of record is a sumac_frame_kind. */
constexpr uint64_t RECORD_COMMIT = FRAME_KIND_COUNT;

/* The budget for each input. Its state and its staged statistics take about half of this. */
constexpr size_t INPUT_MEMORY_BYTES = 2 * KIB;

typedef enum : uint8_t { REUSE_NOTHING, REUSE_STATS, REUSE_ALL } reuse_level;

/* The summary of an entry. */
typedef struct {
    sumac_time_range filter_range; /* of the scan that wrote it */
    uint64_t preceding_count;      /* likewise: how many conjuncts saw the rows outside that range */
    sumac_time_stats times;
    uint64_t footer_line_count;
} entry_summary;

typedef struct {
    sumac_cache_writer writer; /* has failed if the input cannot be cached, or was loaded */
    sumac_time_stats times;
    uint64_t footer_line_count;
    sumac_cached_attempt *attempts;
    size_t attempt_count;
} input_state;

struct sumac_input_cache {
    const sumac_cache *directory;
    const sumac_plan *plan;
    sumac_catalog *catalog;
    sumac_collector *collector;
    sumac_time_filter filter;
    sumac_digest plan_digest;
    input_state *inputs;
    sumac_arena arena;
};

static bool is_local_file(const sumac_input_cache *cache, const sumac_catalog_entry *entry)
{
    return entry->input.kind == INPUT_FILE && !cache->catalog->host_count;
}

[[nodiscard]] static bool check_interrupt(void *, sumac_error *err)
{
    return interrupt_check(err);
}

[[nodiscard]] static bool hash_local_file(const sumac_input_cache *cache, const sumac_catalog_entry *entry,
                                          sumac_digest *content)
{
    sumac_digest listing = cache_hash_listing(cache->catalog, entry);
    if (cache_load_content_digest(cache->directory, listing, content))
        return true;
    sumac_error ignored;
    sumac_source *source = catalog_open_source(entry, &ignored);
    bool ok = source && cache_hash_file(source, cache->directory->seed, check_interrupt, nullptr, content);
    source_close(&source);
    if (ok)
        cache_store_content_digest(cache->directory, listing, *content);
    return ok;
}

[[nodiscard]] static bool identify_input(void *context, size_t, size_t input_index, sumac_error *)
{
    const sumac_input_cache *cache = context;
    const sumac_catalog_entry *entry = catalog_get_entry(cache->catalog, input_index);
    input_state *input = &cache->inputs[input_index];
    sumac_digest content = entry->content_digest;
    bool is_identified = entry->is_cacheable;
    if (is_identified && entry->input.kind == INPUT_S3)
        content = cache_hash_object(cache->catalog, entry);
    else if (is_identified && is_local_file(cache, entry))
        is_identified = hash_local_file(cache, entry, &content);
    input->times = TIME_STATS_EMPTY;
    input->writer = (sumac_cache_writer){
        .cache = cache->directory,
        .key = cache_make_key(cache->plan_digest, cache->plan, cache->catalog, entry, content),
        .has_failed = !is_identified};
    return true;
}

sumac_input_cache *input_cache_new(const sumac_cache *directory, const sumac_plan *plan,
                                   sumac_catalog *catalog, sumac_collector *collector, sumac_error *err)
{
    size_t max_input_count = catalog->memory_bytes / INPUT_MEMORY_BYTES;
    if (max_input_count && catalog->count > max_input_count) {
        sumac_fail(err, SUMAC_ELIMIT, "Raise --memory, or leave out --cache.",
                   "%zu inputs are over the limit of %zu that the memory budget allows with --cache",
                   catalog->count, max_input_count);
        return nullptr;
    }
    sumac_input_cache *cache = MEM_NEW(sumac_input_cache);
    *cache =
        (sumac_input_cache){.directory = directory, .plan = plan, .catalog = catalog, .collector = collector};
    cache->filter = plan_split_time_range(plan, &cache->arena);
    cache->plan_digest = cache_hash_plan(plan, &cache->filter, directory->seed);
    cache->inputs = ARENA_ARRAY(&cache->arena, input_state, catalog->count);
    if (!parallel_run(sysinfo_get_core_count(), catalog->count, identify_input, cache, err))
        input_cache_destroy(&cache);
    return cache;
}

void input_cache_destroy(sumac_input_cache **cache)
{
    sumac_input_cache *self = *cache;
    if (!self)
        return;
    for (size_t i = 0; i < self->catalog->count; i++)
        cache_writer_abandon(&self->inputs[i].writer);
    arena_free(&self->arena);
    free(self);
    *cache = nullptr;
}

static sumac_cache_summary pack_summary(entry_summary entry)
{
    return (sumac_cache_summary){{(uint64_t)entry.filter_range.first, (uint64_t)entry.filter_range.last,
                                  entry.preceding_count, (uint64_t)entry.times.range.first,
                                  (uint64_t)entry.times.range.last, entry.times.is_incomplete,
                                  entry.footer_line_count}};
}

static entry_summary unpack_summary(const sumac_cache_summary *summary)
{
    const uint64_t *words = summary->words;
    return (entry_summary){{(int64_t)words[0], (int64_t)words[1]},
                           words[2],
                           {{(int64_t)words[3], (int64_t)words[4]}, words[5] != 0},
                           words[6]};
}

static bool contains_range(sumac_time_range outer, sumac_time_range inner)
{
    return outer.first <= inner.first && inner.last <= outer.last;
}

static reuse_level choose_reuse_level(entry_summary entry, const sumac_time_filter *filter)
{
    sumac_time_range times = entry.times.range, range = filter->range;
    bool is_complete = !entry.times.is_incomplete, has_every_row = contains_range(entry.filter_range, times);
    /* A conjunct that precedes the range may find a bad row outside it. */
    if (is_complete && (times.last < range.first || times.first > range.last) &&
        (has_every_row || filter->preceding_count <= entry.preceding_count))
        return REUSE_STATS;
    bool is_same_filter = range.first == entry.filter_range.first && range.last == entry.filter_range.last &&
                          filter->preceding_count == entry.preceding_count;
    return is_same_filter || (is_complete && has_every_row && contains_range(range, times)) ? REUSE_ALL
                                                                                            : REUSE_NOTHING;
}

/* Rewrites packed scan statistics as if no row had passed WHERE. */
[[nodiscard]] static bool deselect_rows(const sumac_plan *plan, sumac_buffer *packed)
{
    sumac_scan_stats stats = {};
    sumac_error err;
    scan_stats_reset(&stats, plan);
    bool ok = scan_stats_merge(&stats, plan, buffer_get_text(packed), 1, &err);
    stats.selected_row_count = 0;
    stats.pivot_values = (sumac_cardinality){};
    packed->len = 0;
    scan_stats_pack(&stats, plan, packed);
    arena_free(&stats.arena);
    return ok;
}

/* The state of loading one entry. */
typedef struct {
    sumac_input_cache *cache;
    input_state *input;
    sumac_cache_reader reader;
    reuse_level level;
    uint64_t first_attempt_id;
    sumac_hash_map attempt_indexes; /* from a stored attempt id to its offset from `first_attempt_id` */
    sumac_arena arena;
    bool is_damaged;
} entry_load;

/* Fails only if the collector does. */
[[nodiscard]] static bool load_record(entry_load *load, const sumac_cache_record *record, sumac_error *err)
{
    sumac_input_cache *cache = load->cache;
    if (load->level == REUSE_STATS && record->kind != FRAME_SCAN_STATS && record->kind != RECORD_COMMIT)
        return true;
    uint64_t attempt_id =
        load->first_attempt_id + hash_map_insert(&load->attempt_indexes, &load->arena,
                                                 HASH_MAP_KEY(record->owner), load->attempt_indexes.count);
    sumac_buffer bytes = {};
    bool is_valid = cache_reader_read_bytes(&load->reader, record, &bytes);
    if (is_valid && record->kind == RECORD_COMMIT && bytes.len == sizeof(sumac_attempt_extent)) {
        sumac_cached_attempt *attempt =
            ARENA_PUSH(&cache->arena, load->input->attempts, load->input->attempt_count);
        attempt->attempt_id = attempt_id;
        memcpy(&attempt->extent, bytes.data, bytes.len);
        buffer_free(&bytes);
        return true;
    }
    is_valid =
        is_valid && record->kind < FRAME_KIND_COUNT &&
        (load->level == REUSE_ALL || deselect_rows(cache->plan, &bytes)) &&
        collector_is_valid_frame(cache->collector, (sumac_frame_kind)record->kind, buffer_get_text(&bytes));
    if (is_valid)
        return collector_stage_frame(
            cache->collector, attempt_id,
            (sumac_frame){(sumac_frame_kind)record->kind, buffer_get_text(&bytes), free, bytes.data}, err);
    load->is_damaged = true;
    buffer_free(&bytes);
    return true;
}

/* Discards the attempts that were logged but never committed, or all of them if the entry is damaged. */
static void discard_unused_attempts(entry_load *load)
{
    input_state *input = load->input;
    bool *is_committed = ARENA_ARRAY(&load->arena, bool, load->attempt_indexes.count);
    if (load->is_damaged)
        input->attempt_count = 0;
    for (size_t i = 0; i < input->attempt_count; i++)
        is_committed[input->attempts[i].attempt_id - load->first_attempt_id] = true;
    for (size_t i = 0; i < load->attempt_indexes.count; i++)
        if (!is_committed[i])
            collector_discard_attempt(load->cache->collector, load->first_attempt_id + i);
}

[[nodiscard]] static bool load_entry(entry_load *load, sumac_error *err)
{
    if (load->input->writer.has_failed ||
        !cache_reader_open(load->cache->directory, load->input->writer.key, &load->reader))
        return true;
    entry_summary summary = unpack_summary(&load->reader.summary);
    load->level = choose_reuse_level(summary, &load->cache->filter);
    bool ok = true;
    for (sumac_cache_record record; ok && load->level != REUSE_NOTHING && !load->is_damaged &&
                                    cache_reader_next_record(&load->reader, &record);)
        ok = interrupt_check(err) && load_record(load, &record, err);
    load->is_damaged |= !cache_reader_is_at_end(&load->reader);
    discard_unused_attempts(load);
    if (load->input->attempt_count)
        load->input->footer_line_count = summary.footer_line_count;
    cache_reader_close(&load->reader);
    return ok;
}

bool input_cache_load_entries(sumac_input_cache *cache, uint64_t *next_attempt_id, sumac_cache_stats *stats,
                              sumac_error *err)
{
    for (size_t i = 0; i < cache->catalog->count; i++) {
        entry_load load = {.cache = cache, .input = &cache->inputs[i], .first_attempt_id = *next_attempt_id};
        bool ok = load_entry(&load, err);
        *next_attempt_id += load.attempt_indexes.count;
        arena_free(&load.arena);
        if (!ok)
            return false;
        if (load.input->attempt_count == 0)
            continue;
        cache_writer_abandon(&load.input->writer);
        catalog_get_entry(cache->catalog, i)->is_cached = true;
        ++*(load.level == REUSE_ALL ? &stats->cached_file_count : &stats->skipped_file_count);
    }
    return true;
}

const sumac_cached_attempt *input_cache_get_attempts(const sumac_input_cache *cache, size_t input_index,
                                                     size_t *count)
{
    *count = cache->inputs[input_index].attempt_count;
    return cache->inputs[input_index].attempts;
}

void input_cache_record_frame(sumac_input_cache *cache, size_t input_index, uint64_t attempt_id,
                              const sumac_frame *frame)
{
    cache_writer_append(&cache->inputs[input_index].writer, frame->kind, attempt_id, frame->bytes);
}

void input_cache_record_commit(sumac_input_cache *cache, size_t input_index, uint64_t attempt_id,
                               sumac_attempt_extent extent)
{
    input_state *input = &cache->inputs[input_index];
    input->times = time_stats_merge(input->times, collector_get_attempt_times(cache->collector));
    cache_writer_append(&input->writer, RECORD_COMMIT, attempt_id,
                        (sumac_text){(const char *)&extent, sizeof extent});
}

uint64_t input_cache_get_footer_line_count(const sumac_input_cache *cache, size_t input_index)
{
    return cache->inputs[input_index].footer_line_count;
}

void input_cache_record_footer_lines(sumac_input_cache *cache, size_t input_index, uint64_t line_count)
{
    cache->inputs[input_index].footer_line_count += line_count;
}

void input_cache_abandon_entry(sumac_input_cache *cache, size_t input_index)
{
    cache_writer_abandon(&cache->inputs[input_index].writer);
}

void input_cache_publish_entry(sumac_input_cache *cache, size_t input_index)
{
    const sumac_catalog_entry *entry = catalog_get_entry(cache->catalog, input_index);
    input_state *input = &cache->inputs[input_index];
    if (input->writer.has_failed || input->writer.size == 0 ||
        (is_local_file(cache, entry) && !cache_is_file_unchanged(&entry->input)))
        cache_writer_abandon(&input->writer);
    /* With no time to bound, none was collected. */
    input->times.is_incomplete |= cache->filter.time == EXPR_NONE;
    cache_writer_publish(&input->writer,
                         pack_summary((entry_summary){cache->filter.range, cache->filter.preceding_count,
                                                      input->times, input->footer_line_count}));
}
