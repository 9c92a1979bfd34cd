/* The inputs of one stage of a job, in input order, and how workers access each one. */
#pragma once

#include "common/base/hash_map.h"
#include "common/base/paged_arena.h"
#include "common/io/path_filter.h"
#include "coordinator/job/stage_result.h"
#include "coordinator/schedule/stream_splitter.h"
#include "coordinator/sql/binder/input.h"
#include "coordinator/sql/parser/query.h"
#include "proto/message.h"

typedef struct {
    sumac_input input;
    size_t host_index;
    const sumac_input_schema *schema; /* NULL until schema inference has run */
    sumac_text packed_schema;
    sumac_stream_splitter *splitter; /* set if the coordinator reads the input as a stream */
    bool is_coordinator_fd;  /* open only as a coordinator descriptor, so other machines cannot read it */
    bool is_fd_inaccessible; /* local workers cannot open that descriptor either */
    bool is_spooled;         /* the file holds the decoded records of a pipe */
    int owned_fd;            /* -1 if there is none */
    bool is_cacheable;       /* with --cache: its metadata vouches for its content */
    bool is_cached;          /* its frames come from the cache, so it is not scanned */
    bool has_fingerprint;
    uint64_t fingerprint;
    bool has_content_digest;
    sumac_digest content_digest;
} sumac_catalog_entry;

typedef struct {
    const sumac_input_schema *schema;
    sumac_text packed;
} sumac_catalog_schema;

/* Set `options`, and zero the other fields or call catalog_limit_memory. */
typedef struct {
    const sumac_input_options *options;
    sumac_path_filter *filter; /* optional; used while the inputs are listed */
    /* If there are any, the stage needs only the fields that these texts name. */
    sumac_string_list query_texts;
    size_t memory_bytes;
    sumac_arena arena;
    sumac_paged_arena input_arena; /* for whatever exists once for each input */
    sumac_catalog_entry *entries;  /* use catalog_get_entry */
    size_t count;
    const char **hosts; /* with --local-files, the sorted host names, indexed by `host_index` */
    size_t host_count;

    /* The distinct schemas. */
    sumac_catalog_schema *schemas;
    size_t schema_count, schema_bytes;
    sumac_hash_map schema_indexes; /* by the digest of the packed schema */
    uint8_t *word_filter;          /* a Bloom filter of the words in `query_texts`, built on first use */
} sumac_catalog;

/* Lets listing take `memory_bytes`. Entries beyond a small part of that are stored in `temp_dir`. */
void catalog_limit_memory(sumac_catalog *catalog, size_t memory_bytes, const char *temp_dir);
size_t catalog_get_memory_usage(const sumac_catalog *catalog);

/* The entry stays valid until the next catalog_add. Visit entries in order, because they may be on disk. */
static inline sumac_catalog_entry *catalog_get_entry(const sumac_catalog *catalog, size_t index)
{
    constexpr size_t TYPICAL_STRING_BYTES = 256;
    paged_arena_count_access(&catalog->input_arena, sizeof *catalog->entries + TYPICAL_STRING_BYTES);
    return &catalog->entries[index];
}

void catalog_free(sumac_catalog *catalog);
/* Prepares the entries for another scan. The previous scan must have spooled every pipe. */
void catalog_rewind(sumac_catalog *catalog);

/* Appends an entry. Copies the strings of `input`. */
sumac_catalog_entry *catalog_add(sumac_catalog *catalog, const sumac_input *input, size_t host_index);
/* Adds the inputs that `patterns` match on this machine, and opens those that are pipes. */
[[nodiscard]] bool catalog_list_inputs(sumac_catalog *catalog, const char *const *patterns,
                                       size_t pattern_count, sumac_error *err);
/* Removes the listed inputs that --exclude or `filter` rules out. */
[[nodiscard]] bool catalog_remove_unneeded(sumac_catalog *catalog, sumac_error *err);
/* Sets the schema of `entry` from a valid `packed`. Fails if the distinct schemas exceed their memory limit.
 */
[[nodiscard]] bool catalog_set_schema(sumac_catalog *catalog, sumac_catalog_entry *entry, sumac_text packed,
                                      sumac_error *err);
/* Returns the inputs for the planner, with one item for all that it would treat alike. */
sumac_planner_input *catalog_list_schemas(sumac_catalog *catalog, size_t *count);
/* Fails if an input has another format than most, and shares no column with them. Needs their schemas. */
[[nodiscard]] bool catalog_reject_stray_inputs(const sumac_catalog *catalog, sumac_error *err);
/* Makes `entry` refer to the regular file open at `fd`. Takes ownership of `fd`. */
[[nodiscard]] bool catalog_adopt_file(sumac_catalog *catalog, sumac_catalog_entry *entry, int fd,
                                      sumac_error *err);
/* Copies the records of the pipe of `entry`, which has its schema, to a temporary file that replaces it. */
[[nodiscard]] bool catalog_spool_records(sumac_catalog *catalog, sumac_catalog_entry *entry,
                                         const char *temp_dir, sumac_error *err);
/* Appends the committed `result` as an input, with its schema and a descriptor of its own. */
[[nodiscard]] bool catalog_add_stage_result(sumac_catalog *catalog, const sumac_stage_result *result,
                                            const char *name, sumac_error *err);

/* Returns the host index of a worker on `host`, or SIZE_MAX if that host is not part of the job. */
size_t catalog_find_host_index(const sumac_catalog *catalog, const char *host);
/* Returns the host name for `host_index`, or NULL if the inputs have no host affinity. */
const char *catalog_get_host_name(const sumac_catalog *catalog, size_t host_index);

/* Opens an input that the coordinator listed. Error messages do not include the input's name. */
[[nodiscard]] sumac_source *catalog_open_source(const sumac_catalog_entry *entry, sumac_error *err);
/* Fills `part` with how a worker accesses entry `index`. Leaves `part->packed_schema` empty. */
[[nodiscard]] bool catalog_make_part(sumac_catalog *catalog, size_t index, bool is_for_local_worker,
                                     sumac_input_part *part, sumac_error *err);
/*
 * Reads the range in `fetch`, zero-filled past the end of the input, and sets `fetch->input_size`. Returns
 * NULL on failure.
 */
[[nodiscard]] sumac_payload *catalog_fetch_range(const sumac_catalog *catalog, sumac_fetch *fetch,
                                                 sumac_error *err);
/* Fails if a file that the coordinator listed has since been truncated or replaced. */
[[nodiscard]] bool catalog_verify_files(const sumac_catalog *catalog, sumac_error *err);
