#include "coordinator/job/stats.h"

#include "common/batch/escape.h"

#include <inttypes.h>

static void format_workers(const sumac_worker_pool *worker_pool, sumac_buffer *out)
{
    size_t worker_count, written_count = 0;
    const sumac_worker_handle *workers = worker_pool_get_workers(worker_pool, &worker_count);
    uint64_t total_bytes = 0;
    for (size_t i = 0; i < worker_count; i++)
        total_bytes += workers[i].committed_bytes;
    for (const sumac_worker_handle *worker = workers; worker < workers + worker_count; worker++) {
        buffer_printf(out, "%s\n    {\"host\": \"", written_count++ ? "," : "");
        escape_json(out, text_from_string(worker->host));
        buffer_printf(out, "\", \"partitions\": %" PRIu64 ", \"bytes\": %" PRIu64 ", \"share\": %.4f}",
                      worker->committed_partition_count, worker->committed_bytes,
                      (double)worker->committed_bytes / (double)MAX(total_bytes, 1));
    }
}

void stats_format_json(const sumac_job_context *job, sumac_buffer *out)
{
    const sumac_job_stats *stats = &job->stats;
    const struct {
        const char *name;
        uint64_t value;
    } counters[] = {
        {"rows", stats->row_count},
        {"bytes", stats->input_bytes},
        {"groups", stats->group_count},
        {"bad_rows", stats->bad_row_count},
        {"partitions", stats->partition_count},
        {"retries", stats->retry_count},
        {"spilled_bytes", stats->spilled_bytes},
        {"cached_files", stats->cache.cached_file_count},
        {"skipped_files", stats->cache.skipped_file_count},
        {"network_bytes", worker_pool_get_network_bytes(job->worker_pool)},
        {"shuffle_bytes", stats->shuffle_bytes},
    };
    buffer_printf(out, "{\n");
    for (size_t i = 0; i < countof(counters); i++)
        buffer_printf(out, "  \"%s\": %" PRIu64 ",\n", counters[i].name, counters[i].value);
    buffer_printf(out, "  \"workers\": [");
    format_workers(job->worker_pool, out);
    buffer_printf(out, "\n  ]\n}\n");
}
