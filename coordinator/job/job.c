#include "coordinator/job/job.h"

#include "common/base/interrupt.h"
#include "common/base/sysinfo.h"
#include "coordinator/job/stage.h"
#include "coordinator/job/stats.h"
#include "coordinator/output/file.h"
#include "coordinator/output/report.h"

#include <unistd.h>

constexpr uint64_t DEFAULT_CACHE_BYTES = 10 * GIB;

typedef struct {
    sumac_job_context job;
    sumac_file *stats_file;
} job_state;

[[nodiscard]] static bool print_explanation(job_state *self, sumac_error *err)
{
    sumac_file *out = file_from_fd(STDOUT_FILENO, "stdout");
    bool ok = file_write(out, buffer_get_text(&self->job.explanation), err) || file_has_broken_pipe(out);
    file_destroy(&out);
    return ok;
}

[[nodiscard]] static bool open_outputs(job_state *self, sumac_error *err)
{
    const sumac_command *command = self->job.command;
    sumac_destination result = command->destination;
    result.temp_dir = command->run.temp_dir;
    result.thread_count = sysinfo_get_core_count();
    result.memory_bytes = self->job.budget.finalize_bytes;
    sumac_destination rejects = {
        .format = "csv", .path = command->rejects_path, .temp_dir = result.temp_dir, .thread_count = 1};
    return (self->job.result_writer = writer_open(&result, err)) &&
           (!rejects.path || (self->job.rejects_writer = writer_open(&rejects, err))) &&
           (!command->stats_path || (self->stats_file = file_open(command->stats_path, err)));
}

[[nodiscard]] static bool write_stats(job_state *self, sumac_error *err)
{
    sumac_buffer json = {};
    stats_format_json(&self->job, &json);
    bool ok = file_write(self->stats_file, buffer_get_text(&json), err) && file_commit(self->stats_file, err);
    buffer_free(&json);
    return ok;
}

static void open_cache(sumac_job_context *job)
{
    const sumac_run_options *options = job->options;
    sumac_error cause;
    if (options->cache_path &&
        !cache_open(options->cache_path, options->cache_bytes ? options->cache_bytes : DEFAULT_CACHE_BYTES,
                    &job->cache, &cause))
        report_warning("%s", cause.message);
}

[[nodiscard]] static bool run_and_write_outputs(job_state *self, sumac_error *err)
{
    if (!open_outputs(self, err))
        return false;
    open_cache(&self->job);
    bool ok = job_run_subqueries(&self->job, self->job.command->query, err) &&
              job_run_query(&self->job, self->job.command->query, self->job.result_writer, err) &&
              interrupt_check(err) &&
              (!self->job.rejects_writer || writer_commit(self->job.rejects_writer, err)) &&
              writer_commit(self->job.result_writer, err);
    return (ok || writer_has_broken_pipe(self->job.result_writer)) &&
           (!self->stats_file || write_stats(self, err));
}

bool job_run(const sumac_command *command, sumac_error *err)
{
    job_state self = {.job = {.command = command,
                              .options = &command->run,
                              .budget = budget_from_options(&command->run),
                              .start_ms = sysinfo_get_time_ms(),
                              .next_attempt_id = 1}};
    payload_tune_allocator(self.job.budget.collector_bytes);
    self.job.worker_pool = worker_pool_new(&command->run, self.job.budget.max_local_workers,
                                           self.job.budget.credit_bytes, self.job.budget.shm_bytes);
    bool ok = command->is_explain ? job_run_subqueries(&self.job, command->query, err) &&
                                        job_run_query(&self.job, command->query, nullptr, err) &&
                                        print_explanation(&self, err)
                                  : run_and_write_outputs(&self, err);
    report_clear_progress();
    if (self.job.cache.is_open) {
        cache_evict_entries(&self.job.cache);
        close(self.job.cache.fd);
    }
    job_free_stage_results(&self.job);
    worker_pool_destroy(&self.job.worker_pool);
    writer_destroy(&self.job.result_writer);
    writer_destroy(&self.job.rejects_writer);
    file_destroy(&self.stats_file);
    buffer_free(&self.job.explanation);
    return ok;
}
