/* The listing phase of --local-files: determines the set of hosts, then has each host list its own files. */
#include "common/base/memory.h"
#include "common/base/sysinfo.h"
#include "coordinator/job/phase.h"
#include "coordinator/output/report.h"
#include "coordinator/workers/remote.h"

#include <inttypes.h>

typedef struct {
    sumac_catalog *catalog;
    const char *const *patterns;
    size_t pattern_count, next_host_index;
    bool *pattern_matched; /* per pattern: whether it matched on any host */
} listing_state;

static void add_host(sumac_catalog *catalog, const char *host)
{
    if (catalog->host_count == 0 || catalog_find_host_index(catalog, host) == HOST_INDEX_NONE)
        *ARENA_PUSH(&catalog->arena, catalog->hosts, catalog->host_count) = host;
}

static bool fail_too_few_hosts(const sumac_catalog *catalog, size_t expected_count, uint64_t timeout_seconds,
                               sumac_error *err)
{
    sumac_buffer names = {};
    for (size_t i = 0; i < catalog->host_count; i++)
        buffer_printf(&names, "%s%s", i ? ", " : ": ", catalog->hosts[i]);
    sumac_fail(err, SUMAC_EDATA, "Start a worker on each host, each with a name of its own, or raise --wait.",
               "%zu of %zu hosts joined in %" PRIu64 " s%s", catalog->host_count, expected_count,
               timeout_seconds, names.len ? names.data : "");
    buffer_free(&names);
    return false;
}

[[nodiscard]] static bool wait_for_remote_hosts(sumac_stage *stage, sumac_error *err)
{
    sumac_job_context *job = stage->job;
    size_t expected_count = job->options->host_count ? job->options->host_count
                                                     : worker_pool_count_launched_hosts(job->worker_pool),
           worker_count;
    if (expected_count == 0)
        return sumac_fail(err, SUMAC_EUSAGE, "Specify the number with --hosts N.",
                          "--local-files requires the number of hosts to wait for");
    const sumac_worker_handle *workers = worker_pool_get_workers(job->worker_pool, &worker_count);
    for (size_t i = 0; i < worker_count; i++) /* those that joined during an earlier stage */
        if (!workers[i].is_local && workers[i].state == WORKER_ACTIVE)
            add_host(&stage->catalog, workers[i].host);
    while (stage->catalog.host_count < expected_count) {
        if (worker_pool_get_time_ms(job->worker_pool) / 1000 >= MAX(job->options->wait_seconds, 1))
            return fail_too_few_hosts(&stage->catalog, expected_count, job->options->wait_seconds, err);
        sumac_worker_event event;
        if (!worker_pool_wait_for_event(job->worker_pool, &event, err))
            return false;
        workers = worker_pool_get_workers(job->worker_pool, &worker_count);
        if (event.kind == WORKER_EVENT_JOINED && !workers[event.worker_index].is_local)
            add_host(&stage->catalog, workers[event.worker_index].host);
        message_free(&event.message);
    }
    return true;
}

[[nodiscard]] static sumac_next_status create_next_task(void *context, sumac_work_item *work,
                                                        sumac_error *err)
{
    (void)err;
    listing_state *self = context;
    work->task.host_index = self->next_host_index++;
    return work->task.host_index < self->catalog->host_count ? NEXT_READY : NEXT_END;
}

[[nodiscard]] static bool build_request(void *context, const sumac_work_item *work,
                                        const sumac_scheduler_action *assignment, sumac_message *message,
                                        sumac_error *err)
{
    (void)work, (void)assignment, (void)err;
    const listing_state *self = context;
    message->request.patterns = (const char **)self->patterns;
    message->request.pattern_count = self->pattern_count;
    return true;
}

static bool is_valid_response(void *context, const sumac_work_item *work, const sumac_task_response *response)
{
    (void)work;
    const listing_state *self = context;
    for (size_t i = 0; i < response->listed_count; i++)
        if (response->listed_parts[i].input.kind != INPUT_FILE)
            return false;
    return response->match_count == self->pattern_count;
}

[[nodiscard]] static bool commit_task(void *context, const sumac_work_item *work,
                                      const sumac_scheduler_action *action, sumac_error *err)
{
    (void)action, (void)err;
    listing_state *self = context;
    const sumac_task_response *response = &work->response_message.response;
    const char *host = catalog_get_host_name(self->catalog, work->task.host_index);
    for (size_t i = 0; i < response->note_count; i++)
        report_note("on %s: %s", host, response->notes[i].data);
    if (response->listed_count == 0 && self->catalog->host_count > 1)
        report_note("no file matches on %s", host);
    for (size_t i = 0; i < self->pattern_count; i++)
        self->pattern_matched[i] |= response->pattern_matches[i];
    for (size_t i = 0; i < response->listed_count; i++)
        catalog_add(self->catalog, &response->listed_parts[i].input, work->task.host_index)->fingerprint =
            response->listed_parts[i].fingerprint;
    return true;
}

static void format_task_name(void *context, const sumac_work_item *work, sumac_buffer *out)
{
    const listing_state *self = context;
    buffer_printf(out, "listing the files of %s",
                  catalog_get_host_name(self->catalog, work->task.host_index));
}

/* Ignores device numbers, because each machine assigns its own to a shared mount. */
static int compare_file_identity(const void *left, const void *right)
{
    const sumac_catalog_entry *a = *(const sumac_catalog_entry *const *)left,
                              *b = *(const sumac_catalog_entry *const *)right;
    const uint64_t a_identity[] = {a->input.inode, a->input.size, (uint64_t)a->input.mtime_ns,
                                   a->fingerprint};
    const uint64_t b_identity[] = {b->input.inode, b->input.size, (uint64_t)b->input.mtime_ns,
                                   b->fingerprint};
    return memcmp(a_identity, b_identity, sizeof a_identity);
}

[[nodiscard]] static bool check_no_shared_files(const sumac_catalog *catalog, sumac_error *err)
{
    const sumac_catalog_entry **sorted = MEM_ARRAY(const sumac_catalog_entry *, catalog->count);
    for (size_t i = 0; i < catalog->count; i++)
        sorted[i] = catalog_get_entry(catalog, i);
    qsort(sorted, catalog->count, sizeof *sorted, compare_file_identity);
    bool ok = true;
    for (size_t i = 1; ok && i < catalog->count; i++) {
        const sumac_catalog_entry *a = sorted[i - 1], *b = sorted[i];
        if (a->host_index != b->host_index && a->input.size && compare_file_identity(&a, &b) == 0)
            ok = sumac_fail(err, SUMAC_EDATA, "For files on shared storage, leave out --local-files.",
                            "%s and %s report the very same file, %s, which would be counted twice",
                            catalog->hosts[a->host_index], catalog->hosts[b->host_index], a->input.name);
    }
    free(sorted);
    return ok;
}

static int compare_host_names(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

bool stage_list_host_files(sumac_stage *stage, const char *const *patterns, size_t pattern_count,
                           sumac_error *err)
{
    static const sumac_phase LISTING_PHASE = {.request_kind = MESSAGE_LIST,
                                              .tasks_per_worker = 1024,
                                              .create_next_task = create_next_task,
                                              .build_request = build_request,
                                              .is_valid_response = is_valid_response,
                                              .commit_task = commit_task,
                                              .format_task_name = format_task_name};
    sumac_catalog *catalog = &stage->catalog;
    if (!stage_start_workers(stage, UINT64_MAX, err) ||
        (remote_is_enabled(stage->job->options) && !wait_for_remote_hosts(stage, err)))
        return false;
    if (stage->job->budget.max_local_workers)
        add_host(catalog, sysinfo_get_hostname());
    qsort(catalog->hosts, catalog->host_count, sizeof *catalog->hosts, compare_host_names);
    listing_state self = {.catalog = catalog,
                          .patterns = patterns,
                          .pattern_count = pattern_count,
                          .pattern_matched = ARENA_ARRAY(&catalog->arena, bool, pattern_count)};
    if (!phase_run(stage, &LISTING_PHASE, &self, err))
        return false;
    for (size_t i = 0; i < pattern_count; i++)
        if (!self.pattern_matched[i])
            return sumac_fail(err, SUMAC_EDATA, "Give the path as the hosts see it.",
                              "no file matches %s on any host", patterns[i]);
    return catalog_remove_unneeded(catalog, err) && check_no_shared_files(catalog, err);
}
