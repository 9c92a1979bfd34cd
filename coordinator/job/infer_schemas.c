/*
 * The schema inference phase. Workers infer the schemas of files in batches, and the schema of each stream
 * from a sample that the coordinator reads.
 */
#include "common/base/tempfile.h"
#include "common/io/magic.h"
#include "coordinator/job/cache/schema_cache.h"
#include "coordinator/job/phase.h"
#include "coordinator/job/type_probe.h"
#include "coordinator/output/report.h"
#include "proto/plan_codec.h"

constexpr int MAX_INPUTS_PER_BATCH = 256;
constexpr int BATCHES_PER_WORKER = 4;
constexpr int MAX_NOTES = 8;
/* The cost of inferring one input's schema, in bytes of uncompressed text. */
constexpr uint64_t INFERENCE_COST_BYTES = 256 * KIB;

typedef struct {
    sumac_stage *stage;
    sumac_catalog *catalog;
    sumac_input_options options;
    sumac_schema_cache cache; /* zeroed without --cache */
    size_t next_input_index;
    bool needs_larger_samples;
} inference_state;

static bool needs_random_access(sumac_payload *sample)
{
    sumac_magic_kind kind = magic_detect_format(payload_get_bytes(sample)).kind;
    return kind == MAGIC_PARQUET || kind == MAGIC_ZIP;
}

/* Copies the pipe of `entry` to a temporary file, which then replaces it. */
[[nodiscard]] static bool spool_pipe(const inference_state *self, sumac_catalog_entry *entry,
                                     sumac_error *err)
{
    int fd = entry->owned_fd = tempfile_open(self->stage->job->options->temp_dir, err);
    if (fd < 0 || !block_reader_spool(stream_splitter_get_reader(entry->splitter), nullptr, fd, err))
        return false;
    stream_splitter_close(&entry->splitter);
    return catalog_adopt_file(self->catalog, entry, fd, err);
}

[[nodiscard]] static sumac_next_status create_next_task(void *context, sumac_work_item *work,
                                                        sumac_error *err)
{
    inference_state *self = context;
    const sumac_catalog *catalog = self->catalog;
    while (self->next_input_index < catalog->count &&
           catalog_get_entry(catalog, self->next_input_index)->schema)
        self->next_input_index++;
    if (self->next_input_index == catalog->count)
        return NEXT_END;
    const sumac_catalog_entry *first = catalog_get_entry(catalog, self->next_input_index);
    size_t even_share = catalog->count / worker_pool_get_parallelism(self->stage->job->worker_pool, nullptr) /
                        BATCHES_PER_WORKER;
    size_t max_count = first->splitter ? 1
                                       : MIN(MIN(even_share, MAX_INPUTS_PER_BATCH),
                                             catalog->count - self->next_input_index),
           count = 1;
    while (count < max_count && !first[count].splitter && !first[count].schema &&
           first[count].host_index == first->host_index)
        count++;
    *work = (sumac_work_item){
        .task = {.host_index = first->host_index, .cost_bytes = count * INFERENCE_COST_BYTES},
        .first_index = self->next_input_index,
        .count = count};
    self->next_input_index += count;
    if (!first->splitter)
        return NEXT_READY;
    work->block.records = block_reader_read_sample(stream_splitter_get_reader(first->splitter),
                                                   self->stage->row_limit, &work->is_whole_stream, err);
    if (work->block.records && needs_random_access(work->block.records)) {
        payload_free(work->block.records);
        work->block.records = nullptr;
        return spool_pipe(self, catalog_get_entry(catalog, work->first_index), err) ? NEXT_READY
                                                                                    : NEXT_FAILED;
    }
    bool ok =
        work->block.records && (work->is_whole_stream || stage_start_workers(self->stage, UINT64_MAX, err));
    if (!ok)
        payload_free(work->block.records);
    return ok ? NEXT_READY : NEXT_FAILED;
}

/*
 * Returns how many times to halve the sample size. Inference on a small file costs more than scanning it, so
 * many inputs share one sample budget.
 */
static unsigned count_sample_halvings(size_t input_count)
{
    constexpr int MAX_FULL_SAMPLES = 256;
    unsigned halving_count = 0;
    while (halving_count < SAMPLE_MAX_HALVINGS && input_count > (size_t)MAX_FULL_SAMPLES << halving_count)
        halving_count++;
    return halving_count;
}

[[nodiscard]] static bool build_request(void *context, const sumac_work_item *work,
                                        const sumac_scheduler_action *assignment, sumac_message *message,
                                        sumac_error *err)
{
    const inference_state *self = context;
    message->request =
        (sumac_task_request){.parts = ARENA_ARRAY(&message->arena, sumac_input_part, work->count),
                             .part_count = work->count,
                             .options = self->options,
                             .is_whole_stream = work->is_whole_stream};
    bool is_local = phase_is_local_worker(self->stage, assignment->worker_index);
    for (size_t i = 0; i < work->count; i++) {
        sumac_input_part *part = &message->request.parts[i];
        if (!catalog_make_part(self->catalog, work->first_index + i, is_local, part, err))
            return false;
        part->cache_check =
            schema_cache_get_check(&self->cache, catalog_get_entry(self->catalog, work->first_index + i));
        if (part->cache_check != CHECK_NOTHING)
            message->request.content_seed = self->cache.directory->seed;
    }
    return true;
}

static bool is_valid_response(void *context, const sumac_work_item *work, const sumac_task_response *response)
{
    (void)context;
    if (response->schema_count == 0)
        return work->block.records && !work->is_whole_stream;
    sumac_arena scratch = {};
    bool is_valid = response->schema_count == work->count && response->check_result_count == work->count;
    for (size_t i = 0; is_valid && i < work->count; i++) {
        is_valid = (i > 0 && response->packed_schemas[i].len == 0) ||
                   input_schema_unpack(response->packed_schemas[i], &scratch);
        arena_reset(&scratch);
    }
    arena_free(&scratch);
    return is_valid;
}

[[nodiscard]] static bool commit_task(void *context, const sumac_work_item *work,
                                      const sumac_scheduler_action *action, sumac_error *err)
{
    (void)action;
    inference_state *self = context;
    const sumac_task_response *response = &work->response_message.response;
    self->needs_larger_samples |= response->schema_count == 0;
    sumac_text packed = TEXT_NULL;
    for (size_t i = 0; i < response->schema_count; i++) {
        sumac_catalog_entry *entry = catalog_get_entry(self->catalog, work->first_index + i);
        if (i > 0 && response->packed_schemas[i].len == 0) {
            entry->schema = entry[-1].schema;
            entry->packed_schema = entry[-1].packed_schema;
        } else if (!catalog_set_schema(self->catalog, entry, packed = response->packed_schemas[i], err)) {
            return false;
        }
        schema_cache_store(&self->cache, entry, packed, &response->check_results[i]);
    }
    return true;
}

static void format_task_name(void *context, const sumac_work_item *work, sumac_buffer *out)
{
    const inference_state *self = context;
    buffer_printf(out, "the sample of %s%s", catalog_get_entry(self->catalog, work->first_index)->input.name,
                  work->count > 1 ? " or of a file after it" : "");
}

typedef struct {
    sumac_text text;
    const char *first_input_name;
    size_t input_count;
} note_summary;

/* Prints each distinct note once, with the number of inputs that it applies to. */
static void print_notes(const sumac_catalog *catalog)
{
    note_summary notes[MAX_NOTES];
    size_t count = 0, omitted_count = 0;
    for (size_t input_index = 0; input_index < catalog->count; input_index++) {
        const sumac_catalog_entry *entry = catalog_get_entry(catalog, input_index);
        for (size_t i = 0; i < entry->schema->note_count; i++) {
            size_t note_index = 0;
            while (note_index < count && !text_equal(notes[note_index].text, entry->schema->notes[i]))
                note_index++;
            if (note_index == count && count < MAX_NOTES)
                notes[count++] = (note_summary){entry->schema->notes[i], entry->input.name, 0};
            ++*(note_index < count ? &notes[note_index].input_count : &omitted_count);
        }
    }
    for (size_t i = 0; i < count; i++) {
        if (notes[i].input_count == 1)
            report_note("%s: %s", notes[i].first_input_name, notes[i].text.data);
        else
            report_note("%s and %zu more: %s", notes[i].first_input_name, notes[i].input_count - 1,
                        notes[i].text.data);
    }
    if (omitted_count)
        report_note("%zu more notes about the inputs are not shown", omitted_count);
}

bool stage_infer_schemas(sumac_stage *stage, sumac_error *err)
{
    static const sumac_phase INFERENCE_PHASE = {.request_kind = MESSAGE_INFER_SCHEMA,
                                                .tasks_per_worker = 64,
                                                .create_next_task = create_next_task,
                                                .build_request = build_request,
                                                .is_valid_response = is_valid_response,
                                                .commit_task = commit_task,
                                                .format_task_name = format_task_name};
    inference_state self = {.stage = stage, .catalog = &stage->catalog, .options = *stage->catalog.options};
    self.options.sample_halvings = count_sample_halvings(stage->catalog.count);
    /* A query that stops at its first rows is not cached, and must not wait for whole files to be hashed. */
    if (stage->job->cache.is_open && stage->row_limit == LIMIT_NONE &&
        !schema_cache_load(&self.cache, &stage->job->cache, &stage->catalog, &self.options, err))
        return false;
    do {
        self.next_input_index = 0;
        self.needs_larger_samples = false;
        if (!phase_run(stage, &INFERENCE_PHASE, &self, err))
            return false;
    } while (self.needs_larger_samples);
    print_notes(&stage->catalog);
    return catalog_reject_stray_inputs(&stage->catalog, err) && stage_probe_column_types(stage, err);
}
