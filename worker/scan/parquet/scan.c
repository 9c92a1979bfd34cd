/*
 * Scans a Parquet file. Row group i belongs to the slice that contains the offset i times
 * input_schema_get_split_bytes, so slices need not know the real offsets. Each row counts as a line.
 */
#include "worker/scan/scan.h"
#include "common/base/memory.h"
#include "common/exec/operator.h"
#include "common/expr/evaluator.h"
#include "common/value/binary_float.h"
#include "worker/scan/format.h"
#include "worker/scan/parquet/dictionary_filter.h"
#include "worker/scan/parquet/fields.h"
#include "worker/scan/parquet/nested.h"
#include "worker/scan/parquet/prefetch.h"
#include "worker/scan/parquet/statistics.h"

constexpr size_t LOCAL_READ_AHEAD_BYTES = 32 * KIB;
constexpr size_t REMOTE_READ_AHEAD_BYTES = 8 * MIB;
constexpr size_t MAX_RETAINED_BYTES = 8 * MIB;
/* Smaller pages are always held in memory. */
constexpr size_t MIN_STORED_PAGE_BYTES = 64 * KIB;

typedef struct {
    const sumac_parquet_field *field; /* NULL if the file lacks the column */
    bool is_unused;                   /* planning projected it, but no expression of the query reads it */
    bool is_bounded_time;             /* the cache's time reads it */
    sumac_type type;
    bool is_filtered;             /* the predicate reads it */
    sumac_column_reader *readers; /* one for each leaf of the field */
    sumac_leaf_cursor *cursors;   /* likewise, for a JSON field */
    size_t leaf_count;
} projected_column;

typedef struct {
    sumac_scan scan;
    const sumac_scan_request *request;
    sumac_page_decompressor decompressor;
    sumac_page_store store;
    projected_column *columns;
    sumac_vector *vectors;
    bool has_predicate;
    sumac_dictionary_filter *dictionary_filter; /* NULL unless the predicate reads only columns of the file */
    sumac_evaluator *filter;                    /* NULL also if the predicate reads every projected column */

    /* Per-slice state. */
    const sumac_slice *slice;
    sumac_parquet_metadata metadata;
    sumac_column_chunk *chunks;
    bool *is_leaf_used;
    const sumac_parquet_node **plan_leaves;
    sumac_column *filter_columns; /* NULL if the predicate cannot be evaluated on this file's vectors */
    sumac_column_reader **plan_readers;
    bool has_json_columns;
    const sumac_parquet_node *time_leaf; /* whose statistics give `times`, or NULL */
    sumac_time_stats times;
    size_t next_group_index, end_group_index;
    sumac_extent extent;
    uint64_t batch_first_row;
    sumac_selection selected; /* the rows of the last batch, among those that were read for it */

    /* Per-row-group state. */
    uint64_t unread_rows, row_bytes, group_end_bytes;
    size_t filter_delay, filter_backoff; /* in batches */
    sumac_arena slice_arena, group_arena, batch_arena;
} parquet_scan;

static void release_readers(projected_column *column)
{
    for (size_t i = 0; i < column->leaf_count; i++) {
        column_reader_free(&column->readers[i]);
        if (column->cursors)
            arena_free(&column->cursors[i].arena);
    }
    free(column->readers);
    free(column->cursors);
    column->readers = nullptr;
    column->cursors = nullptr;
    column->leaf_count = 0;
}

static void bind_column(parquet_scan *self, projected_column *column, sumac_type plan_type)
{
    const sumac_parquet_field *field = column->field;
    const sumac_parquet_node *node = field->node;
    if (field->is_json || column->cursors || !column->readers) {
        release_readers(column);
        column->leaf_count = node->leaf_count;
        column->readers = MEM_ARRAY(sumac_column_reader, node->leaf_count);
        column->cursors = field->is_json ? MEM_ARRAY(sumac_leaf_cursor, node->leaf_count) : nullptr;
    }
    sumac_conversion_mode mode = field->is_json            ? CONVERT_TO_JSON
                                 : type_is_text(plan_type) ? CONVERT_TO_CELLS
                                 : plan_type == TYPE_DOUBLE_BITS && parquet_is_floating_point(node)
                                     ? CONVERT_DOUBLE_BITS
                                     : CONVERT_TYPED;
    for (size_t i = 0; i < node->leaf_count; i++) {
        column->readers[i].conversion = (sumac_conversion){self->metadata.leaves[node->first_leaf + i],
                                                           &self->request->plan->input.time_rules.zone, mode};
        column->readers[i].pages.decompressor = &self->decompressor;
        column->readers[i].pages.store = &self->store;
        self->is_leaf_used[node->first_leaf + i] = true;
    }
}

/* Without statistics of the cache's time, the pipeline must see every row of the groups that are read. */
static void bind_time(parquet_scan *self)
{
    sumac_expr time = self->request->bounded_time;
    sumac_row_group_statistics statistics = {.exprs = self->request->plan->exprs,
                                             .leaves = self->plan_leaves};
    self->time_leaf = time == EXPR_NONE ? nullptr : row_group_find_time_leaf(&statistics, time);
    self->times = TIME_STATS_EMPTY;
    self->scan.times = &self->times;
    self->scan.has_all_times = self->time_leaf != nullptr;
    if (time != EXPR_NONE && !self->time_leaf)
        self->filter_columns = nullptr;
}

static void bind_columns(parquet_scan *self, sumac_parquet_fields fields)
{
    const sumac_scan_request *request = self->request;
    const sumac_plan *plan = request->plan;
    sumac_arena *arena = &self->slice_arena;
    self->chunks = ARENA_ARRAY(arena, sumac_column_chunk, self->metadata.leaf_count);
    self->is_leaf_used = ARENA_ARRAY(arena, bool, self->metadata.leaf_count);
    self->plan_leaves = ARENA_ARRAY(arena, const sumac_parquet_node *, plan->column_count);
    self->plan_readers = ARENA_ARRAY(arena, sumac_column_reader *, plan->column_count);
    self->filter_columns =
        self->dictionary_filter ? ARENA_ARRAY(arena, sumac_column, plan->column_count) : nullptr;
    self->has_json_columns = false;
    for (size_t i = 0, next_index = 0; i < request->projection_count; i++) {
        projected_column *column = &self->columns[i];
        size_t index =
            input_schema_find_next_column(self->slice->schema, request->projection[i], &next_index);
        const sumac_plan_column *plan_column = &plan->columns[request->column_indexes[i]];
        column->type = plan_column->type;
        bool is_in_path = path_columns_find(request->path_columns, request->projection[i]) != nullptr;
        column->field = index == COLUMN_NONE || is_in_path ? nullptr : &fields.items[index];
        if (column->field && !column->field->is_json) {
            self->plan_leaves[request->column_indexes[i]] = column->field->node;
        }
    }
    bind_time(self);
    for (size_t i = 0; i < request->projection_count; i++) {
        projected_column *column = &self->columns[i];
        const sumac_plan_column *plan_column = &plan->columns[request->column_indexes[i]];
        if (column->is_unused && (self->time_leaf || !column->is_bounded_time))
            column->field = nullptr;
        if (column->field)
            bind_column(self, column, plan_column->type);
        if (column->field && !column->field->is_json)
            self->plan_readers[request->column_indexes[i]] = column->readers;
        self->has_json_columns |= column->field && column->field->is_json;
        if (column->is_filtered &&
            (!column->field || conversion_get_type(&column->readers->conversion) != plan_column->type ||
             (plan_column->type == TYPE_CELL && !plan_column->hints.has_text)))
            self->filter_columns = nullptr;
    }
}

[[nodiscard]] static bool open_slice(sumac_scan *scan, const sumac_slice *slice, sumac_error *err)
{
    parquet_scan *self = (parquet_scan *)scan;
    sumac_source *source = slice->source;
    self->slice = slice;
    self->extent = (sumac_extent){.start = slice->start, .end = MIN(slice->end, source->size)};
    self->unread_rows = self->group_end_bytes = 0;
    arena_reset(&self->slice_arena);
    sumac_parquet_fields fields;
    if (!parquet_read_metadata(source, &self->metadata, err) ||
        !parquet_list_fields(&self->metadata, &fields, &self->slice_arena, err))
        return false;
    if (fields.count != slice->schema->column_count ||
        self->metadata.row_group_count != slice->schema->row_group_count)
        return sumac_fail(err, SUMAC_EDATA, "Run the job again.", "the file was replaced during the job");
    uint64_t split_bytes = input_schema_get_split_bytes(slice->schema, source->size);
    self->next_group_index = howmany(MIN(self->extent.start, source->size), split_bytes);
    self->end_group_index = MIN(howmany(self->extent.end, split_bytes), self->metadata.row_group_count);
    bind_columns(self, fields);
    return true;
}

/* A quarter of the budget each goes to prefetched chunks, dictionaries, stored pages and decompressed pages.
 */
[[nodiscard]] static bool open_chunks(parquet_scan *self, sumac_error *err)
{
    sumac_source *source = self->slice->source;
    size_t leaf_count = self->metadata.leaf_count, budget_bytes = self->request->resources.memory_bytes / 4,
           used_count = 0;
    self->store.free_dictionary_bytes = source->is_remote ? budget_bytes : 2 * budget_bytes;
    const char **prefetched = ARENA_ARRAY(&self->group_arena, const char *, leaf_count);
    if (source->is_remote && !parquet_prefetch_chunks(source, self->chunks, self->is_leaf_used, leaf_count,
                                                      budget_bytes, prefetched, &self->group_arena, err))
        return false;
    for (size_t i = 0; i < leaf_count; i++)
        used_count += self->is_leaf_used[i];
    for (projected_column *column = self->columns; column < self->columns + self->request->projection_count;
         column++) {
        for (size_t i = 0; column->field && i < column->leaf_count; i++) {
            size_t leaf_index = column->field->node->first_leaf + i;
            sumac_column_reader *reader = &column->readers[i];
            reader->pages.read_ahead_bytes =
                MIN(source->is_remote ? REMOTE_READ_AHEAD_BYTES : LOCAL_READ_AHEAD_BYTES,
                    budget_bytes / MAX(used_count, 1));
            reader->pages.max_buffered_page_bytes =
                MAX(budget_bytes / MAX(used_count, 1), MIN_STORED_PAGE_BYTES);
            column_reader_open(reader, source, &self->chunks[leaf_index], prefetched[leaf_index]);
            if (column->cursors)
                column->cursors[i] = (sumac_leaf_cursor){.reader = reader, .arena = column->cursors[i].arena};
        }
    }
    return true;
}

/* Opens the next row group, unless its statistics exclude it. */
[[nodiscard]] static bool start_row_group(parquet_scan *self, sumac_error *err)
{
    const sumac_plan *plan = self->request->plan;
    const sumac_row_group *group = &self->metadata.row_groups[self->next_group_index++];
    arena_reset(&self->group_arena);
    if (!parquet_parse_chunks(&self->metadata, group, self->chunks, err))
        return false;
    sumac_row_group_statistics statistics = {plan->exprs, self->plan_leaves, self->chunks,
                                             &self->group_arena};
    if (self->time_leaf)
        self->times = time_stats_merge(self->times, row_group_get_times(&statistics, self->time_leaf));
    if (self->has_predicate && !row_group_may_match(&statistics, plan->where)) {
        self->times.is_incomplete |= !self->time_leaf;
        self->extent.line_count += group->row_count;
        return true;
    }
    uint64_t split_bytes = input_schema_get_split_bytes(self->slice->schema, self->slice->source->size);
    self->row_bytes = split_bytes / group->row_count;
    self->group_end_bytes += split_bytes;
    self->unread_rows = group->row_count;
    self->filter_delay = self->filter_backoff = 0;
    return open_chunks(self, err);
}

/* Reads the `selected` rows among the next `row_count`. */
[[nodiscard]] static bool read_column(parquet_scan *self, const projected_column *column, size_t row_count,
                                      sumac_selection selected, sumac_vector *out, sumac_error *err)
{
    sumac_arena *arena = &self->batch_arena;
    if (!column->field) {
        *out = vector_make_nulls(column->type, selected.count, arena);
    } else if (column->cursors) {
        if (!parquet_assemble_json(column->field->node, column->cursors, row_count, out, arena, err))
            return false;
        *out = vector_gather_rows(*out, selected.rows, selected.count, arena);
    } else if (selected.count == 0) {
        column_reader_skip(column->readers, row_count);
    } else {
        return column_reader_read_selected(column->readers, row_count, selected, out, arena, err);
    }
    return true;
}

/* Reads the projected columns whose `is_filtered` flag is as given. */
[[nodiscard]] static bool read_columns(parquet_scan *self, bool is_filtered, size_t row_count,
                                       sumac_error *err)
{
    for (size_t i = 0; i < self->request->projection_count; i++) {
        const projected_column *column = &self->columns[i];
        if (column->is_filtered == is_filtered &&
            !read_column(self, column, row_count, self->selected, &self->vectors[i], err))
            return sumac_add_context(err, "column \"%.*s\"", TEXT_ARG(column->field->name));
    }
    return true;
}

/*
 * Narrows `selected` and the predicate's columns to the rows that satisfy it, if those are few. The pipeline
 * evaluates the predicate again, so it is tried less often while most rows match.
 */
static void apply_predicate(parquet_scan *self)
{
    if (!self->filter || !self->filter_columns || self->selected.rows || self->filter_delay-- > 0)
        return;
    const sumac_scan_request *request = self->request;
    for (size_t i = 0; i < request->projection_count; i++)
        self->filter_columns[request->column_indexes[i]].vector = self->vectors[i];
    evaluator_begin_batch(self->filter, self->filter_columns);
    sumac_selection matches = evaluator_filter_rows(self->filter, request->plan->where, self->selected);
    bool is_selective = matches.count <= self->selected.count / 4 && !evaluator_get_bad_rows(self->filter);
    self->filter_delay = is_selective ? 0 : self->filter_backoff;
    self->filter_backoff = is_selective ? 0 : 2 * self->filter_backoff + 1;
    if (!is_selective)
        return;
    self->selected = matches;
    for (size_t i = 0; i < request->projection_count; i++)
        if (self->columns[i].is_filtered)
            self->vectors[i] =
                vector_gather_rows(self->vectors[i], matches.rows, matches.count, &self->batch_arena);
}

/* Sets `selected`, and `*row_count` to the number of rows that it spans. */
[[nodiscard]] static bool select_rows(parquet_scan *self, size_t *row_count, sumac_error *err)
{
    self->selected = (sumac_selection){.count = MIN(self->unread_rows, BATCH_ROWS)};
    *row_count = self->has_json_columns ? self->selected.count : self->unread_rows;
    if (self->filter_columns && !dictionary_filter_select_rows(self->dictionary_filter, self->plan_readers,
                                                               row_count, &self->selected, err))
        return false;
    if (!self->selected.rows)
        *row_count = self->selected.count;
    return true;
}

[[nodiscard]] static bool read_batch(sumac_scan *scan, sumac_scan_batch *batch, sumac_error *err)
{
    parquet_scan *self = (parquet_scan *)scan;
    while (self->unread_rows == 0 && self->next_group_index < self->end_group_index)
        if (!start_row_group(self, err))
            return false;
    *batch = (sumac_scan_batch){.columns = self->vectors, .is_end = self->unread_rows == 0};
    if (batch->is_end)
        return true;
    size_t row_count;
    if (!select_rows(self, &row_count, err))
        return false;
    self->unread_rows -= row_count;
    self->batch_first_row = self->extent.line_count;
    self->extent.line_count += row_count;
    self->extent.raw_bytes = self->group_end_bytes - self->unread_rows * self->row_bytes;
    (self->batch_arena.total_bytes > MAX_RETAINED_BYTES ? arena_reset : arena_recycle)(&self->batch_arena);
    if (!read_columns(self, true, row_count, err))
        return false;
    apply_predicate(self);
    batch->row_count = self->selected.count;
    return read_columns(self, false, row_count, err);
}

static sumac_raw_record get_raw_record(sumac_scan *scan, size_t row)
{
    const parquet_scan *self = (parquet_scan *)scan;
    return (sumac_raw_record){self->batch_first_row + selection_get_row(self->selected, row), TEXT_NULL};
}

static sumac_extent get_extent(const sumac_scan *scan)
{
    return ((const parquet_scan *)scan)->extent;
}

static void destroy_scan(sumac_scan *scan)
{
    parquet_scan *self = (parquet_scan *)scan;
    for (size_t i = 0; i < self->request->projection_count; i++)
        release_readers(&self->columns[i]);
    page_decompressor_free(&self->decompressor);
    page_store_close(&self->store);
    dictionary_filter_destroy(&self->dictionary_filter);
    evaluator_destroy(&self->filter);
    arena_free(&self->metadata.arena);
    arena_free(&self->slice_arena);
    arena_free(&self->group_arena);
    arena_free(&self->batch_arena);
    free(self->columns);
    free(self->vectors);
    free(self);
}

static void prepare_filter(parquet_scan *self)
{
    const sumac_scan_request *request = self->request;
    const sumac_plan *plan = request->plan;
    uint8_t *uses = ARENA_ARRAY(&self->slice_arena, uint8_t, plan->column_count);
    expr_pool_collect_uses(plan->exprs, plan->where, uses);
    size_t used_count = 0, filtered_count = 0;
    for (size_t i = 0; i < plan->column_count; i++)
        used_count += uses[i] != 0;
    for (size_t i = 0; i < request->projection_count; i++)
        filtered_count += self->columns[i].is_filtered = uses[request->column_indexes[i]] != 0;
    if (filtered_count == used_count)
        self->dictionary_filter = dictionary_filter_new(plan);
    if (filtered_count == used_count && filtered_count < request->projection_count)
        self->filter = evaluator_new(plan->exprs, !plan->input.no_default_null_tokens);
}

/* A floating-point column that is only summed is read as bits, and a time may be projected only for the
 * cache. */
static void find_unused_columns(parquet_scan *self)
{
    const sumac_scan_request *request = self->request;
    const sumac_plan *plan = request->plan;
    uint8_t *uses = ARENA_ARRAY(&self->slice_arena, uint8_t, plan->column_count);
    uint8_t *time_uses = ARENA_ARRAY(&self->slice_arena, uint8_t, plan->column_count);
    operators_collect_uses(plan, 0, uses);
    if (request->bounded_time != EXPR_NONE)
        expr_pool_collect_uses(plan->exprs, request->bounded_time, time_uses);
    for (size_t i = 0; i < request->projection_count; i++) {
        uint32_t index = request->column_indexes[i];
        const sumac_type_hints *hints = &plan->columns[index].hints;
        self->columns[i].is_unused = !uses[index] && (hints->float_bytes || column_type_is_time(hints->type));
        self->columns[i].is_bounded_time = time_uses[index];
    }
}

static sumac_scan *create_scan(const sumac_scan_request *request)
{
    parquet_scan *self = MEM_NEW(parquet_scan);
    *self = (parquet_scan){.scan = {.open = open_slice,
                                    .read_batch = read_batch,
                                    .get_raw_record = get_raw_record,
                                    .get_extent = get_extent,
                                    .destroy = destroy_scan},
                           .request = request,
                           .store = {.temp_dir = request->resources.temp_dir},
                           .columns = MEM_ARRAY(projected_column, request->projection_count),
                           .vectors = MEM_ARRAY(sumac_vector, request->projection_count),
                           .has_predicate =
                               request->plan->where != EXPR_NONE && request->plan->operator_count == 0};
    if (plan_has_groups(request->plan) && request->plan->operator_count == 0)
        find_unused_columns(self);
    if (self->has_predicate)
        prepare_filter(self);
    return &self->scan;
}

const sumac_input_format parquet_format = {.create_scan = create_scan};
