/* The parsed command line. */
#pragma once

#include "common/plan/input.h"
#include "coordinator/output/writer.h"
#include "coordinator/sql/parser/query.h"

/* A zero field selects the default. */
typedef struct {
    bool has_worker_count;
    size_t worker_count;
    uint64_t memory_bytes, partition_bytes;
    const char *temp_dir; /* always set */
    const char *cache_path;
    uint64_t cache_bytes;
    const char *launcher_spec, *ssh_command, *worker_path;
    bool installs_worker;
    const char **launch_args;
    size_t launch_arg_count;
    const char *listen_address, *key_path;
    uint64_t wait_seconds; /* always set */
    bool has_local_files;
    size_t host_count;
    size_t query_bytes; /* the size of an SQL query's text */
} sumac_run_options;

/* Returns --memory, or its default. */
uint64_t run_options_get_memory_bytes(const sumac_run_options *options);
/* Returns the limit on the text of a query, and on the values that a subquery adds to it. */
size_t run_options_get_max_query_bytes(const sumac_run_options *options);
/* Fails if `query_bytes` is over that limit. For a large query, sets the limit on its terms. */
[[nodiscard]] bool run_options_limit_query(const sumac_run_options *options, size_t *max_term_count,
                                           sumac_error *err);

typedef enum : uint8_t {
    COMMAND_INFO, /* help, the version, the man page or completions were printed */
    COMMAND_KEYGEN,
    COMMAND_JOB,
} sumac_command_kind;

typedef struct {
    sumac_arena arena;
    sumac_command_kind kind;
    const char *key_path; /* for COMMAND_KEYGEN */
    const sumac_query *query;
    sumac_string_list query_texts; /* the arguments and the SQL, in which every name of the query occurs */
    sumac_input_options input;
    sumac_run_options run;
    sumac_destination destination;
    const char *stats_path, *rejects_path;
    bool is_quiet, is_explain;
} sumac_command;

/*
 * Parses `argv` and reports every error that is detectable without reading input. The caller must call
 * command_free, even on failure.
 */
[[nodiscard]] bool command_parse(int argc, char **argv, sumac_command *command, sumac_error *err);
void command_free(sumac_command *command);
