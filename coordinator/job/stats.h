/* Formats the JSON output of --stats. */
#pragma once

#include "coordinator/job/stage.h"

void stats_format_json(const sumac_job_context *job, sumac_buffer *out);
