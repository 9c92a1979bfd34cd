/* Runs the next stage over the rows that a merge task has produced, so that they stay on the worker. */
#pragma once

#include "common/exec/sinks/frame_sender.h"
#include "proto/message.h"

/*
 * Scans the `size_bytes` of batches in `fd`, which it closes, within the budgets of `parameters`. Counts
 * the rows in `response`.
 */
[[nodiscard]] bool consumer_scan_rows(const sumac_consumer_request *request, int fd, uint64_t size_bytes,
                                      const sumac_job_parameters *parameters, sumac_frame_sender sender,
                                      sumac_merge_response *response, sumac_error *err);
