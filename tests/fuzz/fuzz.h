/* Declarations shared by the fuzz targets. tests/fuzz/run documents their usage. */
#pragma once

#include "common/base/buffer.h"
#include "coordinator/cli/command.h"

/* `bytes` is padded. `variant` is the target's name. */
typedef void fuzz_target_fn(const char *variant, sumac_text bytes);
fuzz_target_fn fuzz_format, fuzz_json_document, fuzz_zstd_frames, fuzz_glob, fuzz_json_text, fuzz_ip,
    fuzz_sql, fuzz_subcommand, fuzz_number, fuzz_time, fuzz_message, fuzz_cache_entry, fuzz_plan, fuzz_frames,
    fuzz_merge, fuzz_parquet, fuzz_xlsx, fuzz_aws, fuzz_tunnel;

/* Aborts the process if `condition` is false. */
#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_report_failure(__FILE__, __LINE__, #condition))
[[noreturn]] void fuzz_report_failure(const char *file, int line, const char *condition);

/* Returns the bytes before the first `delimiter`, and advances `*bytes` past the delimiter. */
sumac_text fuzz_consume_until(sumac_text *bytes, char delimiter);
/*
 * Parses the tab-separated `arguments` as a sumac command line. The caller frees `command` even on failure.
 */
bool fuzz_parse_command(sumac_text arguments, sumac_command *command, sumac_arena *arena);

/* Mutations for fuzz_run_job, which runs a job in this process over a small table with every kind of cell. */
typedef struct {
    sumac_text plan_edits, frame_edits; /* applied to the serialized data; four bytes per edit */
    bool is_shuffled;                   /* the frames go to a merge task, instead of the collector */
} fuzz_mutations;
void fuzz_run_job(sumac_text arguments, fuzz_mutations mutations);
