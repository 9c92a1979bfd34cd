/* The result of a stage that later stages read: a schema, and an unlinked temporary file of typed batches. */
#pragma once

#include "common/plan/input.h"
#include "coordinator/output/writer.h"

typedef struct {
    int fd;
    sumac_writer *writer; /* writes the file, and owns the schema */
} sumac_stage_result;

/* Creates an empty result. Fill it through `writer`, and then call writer_commit. */
[[nodiscard]] sumac_stage_result *stage_result_new(const char *temp_dir, sumac_error *err);
/* Sets *result to NULL; idempotent. */
void stage_result_destroy(sumac_stage_result **result);
/* Closes `fd`, so that the file is deleted once no catalog refers to it. The schema remains. */
void stage_result_close_file(sumac_stage_result *result);

/* Returns the schema of the result as an input. */
sumac_input_schema *stage_result_make_input_schema(const sumac_stage_result *result, sumac_arena *arena);
