/*
 * The Parquet output format. A decimal's scale is known only after the last row, so rows are converted and
 * spooled first. Threads then encode the row groups. Their boundaries depend only on the rows, so the file
 * has the same bytes however the rows arrive. The numbers in the Thrift calls are the field ids of
 * parquet.thrift.
 */
#include "common/base/file_io.h"
#include "common/base/memory.h"
#include "common/base/parallel.h"
#include "common/base/tempfile.h"
#include "common/batch/encode_batches.h"
#include "coordinator/output/format.h"
#include "coordinator/output/parquet/chunk_encoder.h"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

constexpr size_t ROW_GROUP_MAX_ROWS = 128 * KIB;
constexpr size_t ROW_GROUP_MAX_BYTES = 16 * MIB;
constexpr size_t SPOOL_WRITE_BYTES = 256 * KIB;
/* The memory of an encoding thread, besides a row group's batches and its chunks. */
constexpr size_t THREAD_FIXED_BYTES = 12 * MIB;

typedef struct {
    uint64_t spool_start, spool_end;
    size_t row_count, value_bytes;
} row_group;

typedef struct {
    sumac_chunk_encoder encoder;
    sumac_buffer batches, chunks;
    sumac_arena summary_arena;
} thread_state;

typedef struct {
    sumac_result *result;
    sumac_time_rules rules;
    sumac_expr_pool *exprs;
    sumac_evaluator *eval;
    sumac_output_column *columns;
    size_t column_count;
    sumac_arena arena, batch_arena;

    sumac_buffer unwritten;
    sumac_file *spool;
    int spool_fd;
    uint64_t spool_bytes;
    row_group *groups;
    size_t group_count;

    thread_state *threads;
    pthread_mutex_t mutex;
    pthread_cond_t group_written;
    size_t written_count; /* of row groups; SIZE_MAX after a failure */
    uint64_t file_offset;
    sumac_buffer group_metadata;
} parquet_writer;

[[nodiscard]] static bool begin_result(sumac_result *result, sumac_error *err)
{
    parquet_writer *self = result->format_state = MEM_NEW(parquet_writer);
    *self = (parquet_writer){.result = result,
                             .rules = {.zone = *result->schema.zone},
                             .column_count = result->schema.field_count,
                             .spool_fd = -1,
                             .mutex = PTHREAD_MUTEX_INITIALIZER,
                             .group_written = PTHREAD_COND_INITIALIZER};
    self->exprs = expr_pool_new(&self->rules);
    self->columns = ARENA_ARRAY(&self->arena, sumac_output_column, self->column_count);
    for (size_t i = 0; i < self->column_count; i++)
        if (!output_column_init(&self->columns[i], &result->schema, i, self->exprs, &self->arena, err))
            return false;
    self->eval = evaluator_new(self->exprs, true);
    return true;
}

static void destroy_state(sumac_result *result)
{
    parquet_writer *self = result->format_state;
    evaluator_destroy(&self->eval);
    expr_pool_destroy(&self->exprs);
    file_destroy(&self->spool);
    if (self->spool_fd >= 0)
        close(self->spool_fd);
    buffer_free(&self->unwritten);
    buffer_free(&self->group_metadata);
    arena_free(&self->arena);
    arena_free(&self->batch_arena);
    free(self);
}

[[nodiscard]] static bool flush_spool(parquet_writer *self, sumac_error *err)
{
    if (!self->spool) {
        if ((self->spool_fd = tempfile_open(self->result->spool.temp_dir, err)) < 0)
            return false;
        self->spool = file_from_fd(self->spool_fd, "a temporary file");
    }
    bool ok = file_write(self->spool, buffer_get_text(&self->unwritten), err);
    self->spool_bytes += self->unwritten.len;
    self->unwritten.len = 0;
    return ok;
}

static bool fail_corrupt_batch(sumac_error *err)
{
    return sumac_fail(err, SUMAC_EDATA, nullptr, "a batch of result rows is corrupt");
}

static row_group *get_open_row_group(parquet_writer *self)
{
    row_group *group = self->group_count ? &self->groups[self->group_count - 1] : nullptr;
    if (!group || group->row_count == ROW_GROUP_MAX_ROWS || group->value_bytes >= ROW_GROUP_MAX_BYTES) {
        group = ARENA_PUSH(&self->arena, self->groups, self->group_count);
        group->spool_start = self->spool_bytes + self->unwritten.len;
    }
    return group;
}

/* Appends the padded batch to the spool. Only the columns whose values decide their type are decoded. */
[[nodiscard]] static bool convert_and_append(parquet_writer *self, sumac_text packed, size_t row_count,
                                             sumac_error *err)
{
    sumac_arena *arena = &self->batch_arena;
    arena_recycle(arena);
    sumac_column *sources = ARENA_ARRAY(arena, sumac_column, self->column_count);
    sumac_vector *replacements = ARENA_ARRAY(arena, sumac_vector, self->column_count);
    evaluator_begin_batch(self->eval, sources);
    for (size_t i = 0; i < self->column_count; i++) {
        sumac_output_column *column = &self->columns[i];
        if (!output_column_needs_values(column))
            continue;
        sumac_vector values;
        sources[i].style = type_hints_get_style(column->field->hints);
        if (!batch_unpack_column(packed, i, column->field->type, &sources[i].vector, arena))
            return fail_corrupt_batch(err);
        if (!output_column_convert(column, self->eval, row_count, &values, arena, err))
            return false;
        if (type_is_text(column->field->type) && !type_is_text(values.type))
            replacements[i] = values;
    }
    return batch_replace_columns(packed, replacements, &self->unwritten) || fail_corrupt_batch(err);
}

[[nodiscard]] static bool write_rows(sumac_result *result, sumac_text rows, sumac_error *err);

/* Spools each half of the padded batch separately. The recursion finds the row that fills a row group. */
[[nodiscard]] static bool spool_halves(parquet_writer *self, sumac_text packed, size_t row_count,
                                       sumac_error *err)
{
    const sumac_result_schema *schema = &self->result->schema;
    sumac_buffer halves = {};
    batches_slice(schema, packed, 0, row_count / 2, &halves, &self->batch_arena);
    batches_slice(schema, packed, row_count / 2, row_count, &halves, &self->batch_arena);
    bool ok = halves.len ? write_rows(self->result, buffer_get_text(&halves), err) : fail_corrupt_batch(err);
    buffer_free(&halves);
    return ok;
}

/* Adds the padded batch to the last row group. If it does not fit, it is split first. */
[[nodiscard]] static bool spool_batch(parquet_writer *self, sumac_text packed, size_t row_count,
                                      sumac_error *err)
{
    row_group *group = get_open_row_group(self);
    size_t value_bytes = row_count * self->column_count * sizeof(int64_t);
    for (size_t i = 0; i < self->column_count; i++)
        value_bytes += type_is_text(self->columns[i].field->type) ? batch_count_text_bytes(packed, i) : 0;
    if (row_count > 1 && (group->row_count + row_count > ROW_GROUP_MAX_ROWS ||
                          group->value_bytes + value_bytes > ROW_GROUP_MAX_BYTES))
        return spool_halves(self, packed, row_count, err);
    if (!convert_and_append(self, packed, row_count, err))
        return false;
    group->row_count += row_count;
    group->value_bytes += value_bytes;
    group->spool_end = self->spool_bytes + self->unwritten.len;
    return self->unwritten.len < SPOOL_WRITE_BYTES || flush_spool(self, err);
}

[[nodiscard]] static bool write_rows(sumac_result *result, sumac_text rows, sumac_error *err)
{
    parquet_writer *self = result->format_state;
    sumac_buffer padded = {};
    bool ok = true;
    while (ok && rows.len) {
        sumac_text packed;
        size_t row_count;
        if (!batch_pop_packed(&rows, self->column_count, &packed, &row_count))
            ok = fail_corrupt_batch(err);
        else if (rows.len < SUMAC_PADDING)
            buffer_append_text(&padded, packed);
        ok = ok && spool_batch(self, padded.len ? buffer_get_text(&padded) : packed, row_count, err);
        padded.len = 0;
    }
    buffer_free(&padded);
    return ok;
}

/* Appends the group's chunks to the file, and its RowGroup to the footer. */
[[nodiscard]] static bool write_row_group(parquet_writer *self, const row_group *group, sumac_text chunks,
                                          const sumac_chunk_summary *summaries, sumac_error *err)
{
    sumac_thrift_struct metadata = {.out = &self->group_metadata};
    thrift_begin_list(&metadata, 1, THRIFT_STRUCT, self->column_count);
    uint64_t uncompressed_size = 0;
    for (size_t i = 0; i < self->column_count; i++) {
        chunk_write_metadata(&self->columns[i], &summaries[i], self->file_offset, group->row_count,
                             metadata.out);
        self->file_offset += summaries[i].size;
        uncompressed_size += summaries[i].uncompressed_size;
    }
    thrift_write_i64(&metadata, 2, (int64_t)uncompressed_size);
    thrift_write_i64(&metadata, 3, (int64_t)group->row_count);
    thrift_end_struct(&metadata);
    return sink_write(&self->result->sink, chunks, err);
}

[[nodiscard]] static bool encode_row_group(void *context, size_t thread_index, size_t group_index,
                                           sumac_error *err)
{
    parquet_writer *self = context;
    thread_state *thread = &self->threads[thread_index];
    const row_group *group = &self->groups[group_index];
    sumac_text batches = buffer_get_text(&self->unwritten);
    bool ok = true;
    batches.len = group->spool_end - group->spool_start;
    if (self->spool) {
        char *dest = buffer_reserve(&thread->batches, batches.len);
        batches.data = dest;
        ok = file_read_exactly(self->spool_fd, dest, batches.len, group->spool_start) ||
             sumac_fail_errno(err, nullptr, "cannot read a temporary file");
        /* The output can reuse the pages that this frees. */
        fallocate(self->spool_fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)group->spool_start,
                  (off_t)batches.len);
    } else {
        batches.data += group->spool_start;
    }
    arena_reset(&thread->summary_arena);
    sumac_chunk_summary *summaries =
        ARENA_ARRAY(&thread->summary_arena, sumac_chunk_summary, self->column_count);
    thread->chunks.len = 0;
    for (size_t i = 0; ok && i < self->column_count; i++)
        ok = chunk_encode(&thread->encoder, &self->columns[i], i, batches, group->row_count, &thread->chunks,
                          &summaries[i], &thread->summary_arena) ||
             fail_corrupt_batch(err);

    pthread_mutex_lock(&self->mutex);
    while (self->written_count < group_index)
        pthread_cond_wait(&self->group_written, &self->mutex);
    if (self->written_count == group_index) {
        ok = ok && write_row_group(self, group, buffer_get_text(&thread->chunks), summaries, err);
        self->written_count = ok ? group_index + 1 : SIZE_MAX;
    }
    pthread_cond_broadcast(&self->group_written);
    pthread_mutex_unlock(&self->mutex);
    return ok;
}

static void append_footer(const parquet_writer *self, sumac_buffer *out)
{
    size_t start = out->len, row_count = 0;
    sumac_thrift_struct file = {.out = out}, root = {.out = out};
    thrift_write_i32(&file, 1, 1);
    thrift_begin_list(&file, 2, THRIFT_STRUCT, 1 + self->column_count);
    thrift_write_binary(&root, 4, TEXT("schema"));
    thrift_write_i32(&root, 5, (int32_t)self->column_count);
    thrift_end_struct(&root);
    for (size_t i = 0; i < self->column_count; i++)
        output_column_write_schema(&self->columns[i], out);
    for (size_t i = 0; i < self->group_count; i++)
        row_count += self->groups[i].row_count;
    thrift_write_i64(&file, 3, (int64_t)row_count);
    thrift_begin_list(&file, 4, THRIFT_STRUCT, self->group_count);
    buffer_append_text(out, buffer_get_text(&self->group_metadata));
    thrift_write_binary(&file, 6, TEXT("sumac version " SUMAC_VERSION));
    thrift_begin_list(&file, 7, THRIFT_STRUCT, self->column_count);
    for (size_t i = 0; i < self->column_count; i++) {
        sumac_thrift_struct order = {.out = out};
        thrift_write_empty_struct(&order, 1); /* the statistics have the order that the type defines */
        thrift_end_struct(&order);
    }
    thrift_end_struct(&file);
    buffer_append(out, &(uint32_t){(uint32_t)(out->len - start)}, sizeof(uint32_t));
    buffer_append_text(out, TEXT(PARQUET_MAGIC));
}

static size_t choose_thread_count(const parquet_writer *self)
{
    size_t max_group_bytes = 0;
    for (size_t i = 0; i < self->group_count; i++)
        max_group_bytes = MAX(max_group_bytes, self->groups[i].spool_end - self->groups[i].spool_start);
    size_t max_thread_count = self->result->memory_bytes / 2 / (THREAD_FIXED_BYTES + 2 * max_group_bytes);
    return MAX(MIN(self->result->thread_count, max_thread_count), 1);
}

[[nodiscard]] static bool finish_result(sumac_result *result, sumac_error *err)
{
    parquet_writer *self = result->format_state;
    if (self->spool && !flush_spool(self, err))
        return false;
    for (size_t i = 0; i < self->column_count; i++)
        output_column_finish(&self->columns[i]);
    buffer_append_text(&result->sink.pending, TEXT(PARQUET_MAGIC));
    self->file_offset = PARQUET_MAGIC_BYTES;
    size_t thread_count = choose_thread_count(self);
    self->threads = ARENA_ARRAY(&self->arena, thread_state, thread_count);
    bool ok = parallel_run(thread_count, self->group_count, encode_row_group, self, err);
    for (thread_state *thread = self->threads; thread < self->threads + thread_count; thread++) {
        chunk_encoder_free(&thread->encoder);
        buffer_free(&thread->batches);
        buffer_free(&thread->chunks);
        arena_free(&thread->summary_arena);
    }
    if (ok)
        append_footer(self, &result->sink.pending);
    return ok;
}

const sumac_output_format output_parquet = {.name = "parquet",
                                            .extensions = {".parquet"},
                                            .encoding = ENCODING_BATCHES,
                                            .is_binary = true,
                                            .begin = begin_result,
                                            .write = write_rows,
                                            .finish = finish_result,
                                            .destroy = destroy_state};
