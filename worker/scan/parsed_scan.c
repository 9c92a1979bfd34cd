#include "worker/scan/parsed_scan.h"

#include "common/base/memory.h"
#include "common/base/tempfile.h"
#include "common/io/splitter.h"
#include "worker/scan/embedded.h"

constexpr size_t SAMPLE_SCAN_BYTES = 64 * MIB;

typedef struct {
    sumac_scan scan;
    const sumac_scan_request *request;
    bool *is_seen;

    /* Per-slice state. The inner scan sees only the file's own columns, and so gets no predicate. */
    sumac_scan *inner;
    sumac_plan inner_plan;
    sumac_scan_request inner_request;
    sumac_input_schema inner_schema;
    sumac_slice inner_slice;
    sumac_embedded_scanner *embedded;
    sumac_text **cells;
    sumac_vector *vectors;
    sumac_arena slice_arena, batch_arena;
} parsed_scan;

static void close_slice(parsed_scan *self)
{
    if (self->inner)
        self->inner->destroy(self->inner);
    self->inner = nullptr;
    embedded_scanner_destroy(&self->embedded);
    arena_reset(&self->slice_arena);
}

/* The projection of `binding` is that of the request, followed by the columns that are parsed. */
static void build_inner_request(parsed_scan *self, const sumac_binding *binding)
{
    const sumac_scan_request *request = self->request;
    sumac_arena *arena = &self->slice_arena;
    size_t count = binding->projection_count;
    self->inner_plan = (sumac_plan){.input = request->plan->input,
                                    .columns = ARENA_ARRAY(arena, sumac_plan_column, count),
                                    .column_count = count,
                                    .where = EXPR_NONE};
    uint32_t *column_indexes = ARENA_ARRAY(arena, uint32_t, count);
    self->cells = ARENA_ARRAY(arena, sumac_text *, count);
    self->vectors = ARENA_ARRAY(arena, sumac_vector, count);
    for (uint32_t i = 0; i < count; i++) {
        column_indexes[i] = i;
        self->cells[i] = ARENA_ARRAY(arena, sumac_text, BATCH_ROWS);
        if (i < request->projection_count)
            self->inner_plan.columns[i] = request->plan->columns[request->column_indexes[i]];
    }
    self->inner_request = *request;
    self->inner_request.plan = &self->inner_plan;
    self->inner_request.bounded_time = EXPR_NONE;
    self->inner_request.projection = binding->projection;
    self->inner_request.column_indexes = column_indexes;
    self->inner_request.projection_count = count;
}

[[nodiscard]] static bool open_slice(sumac_scan *scan, const sumac_slice *slice, sumac_error *err)
{
    parsed_scan *self = (parsed_scan *)scan;
    close_slice(self);
    sumac_binding binding = {.options = &self->request->plan->input,
                             .projection = self->request->projection,
                             .projection_count = self->request->projection_count,
                             .is_seen = self->is_seen,
                             .arena = &self->slice_arena};
    self->inner_schema = *slice->schema;
    self->inner_slice = *slice;
    self->inner_slice.schema = &self->inner_schema;
    if (!(self->embedded = embedded_scanner_new(&self->inner_schema, &binding, BATCH_ROWS, err)))
        return false;
    build_inner_request(self, &binding);
    self->inner = format_find(slice->schema->format)->create_scan(&self->inner_request);
    return self->inner->open(self->inner, &self->inner_slice, err);
}

[[nodiscard]] static bool read_batch(sumac_scan *scan, sumac_scan_batch *batch, sumac_error *err)
{
    parsed_scan *self = (parsed_scan *)scan;
    if (!self->inner->read_batch(self->inner, batch, err))
        return false;
    if (!batch->row_count)
        return true;
    for (size_t i = 0; i < self->inner_request.projection_count; i++) {
        self->vectors[i] = batch->columns[i];
        bool is_text = type_is_text(batch->columns[i].type);
        for (size_t row = 0; row < batch->row_count; row++)
            self->cells[i][row] = is_text ? batch->columns[i].cells[row] : TEXT_NULL;
        if (is_text)
            self->vectors[i] = (sumac_vector){.type = batch->columns[i].type, .cells = self->cells[i]};
    }
    arena_reset(&self->batch_arena);
    embedded_scan_batch(self->embedded, &(sumac_batch){.count = batch->row_count,
                                                       .capacity = BATCH_ROWS,
                                                       .cells = self->cells,
                                                       .arena = &self->batch_arena});
    batch->columns = self->vectors;
    return true;
}

static sumac_raw_record get_raw_record(sumac_scan *scan, size_t row)
{
    sumac_scan *inner = ((parsed_scan *)scan)->inner;
    return inner->get_raw_record(inner, row);
}

static sumac_extent get_extent(const sumac_scan *scan)
{
    const sumac_scan *inner = ((const parsed_scan *)scan)->inner;
    return inner ? inner->get_extent(inner) : (sumac_extent){};
}

static bool has_seen_column(const sumac_scan *scan, size_t projection_index)
{
    return ((const parsed_scan *)scan)->is_seen[projection_index];
}

static void destroy_scan(sumac_scan *scan)
{
    parsed_scan *self = (parsed_scan *)scan;
    close_slice(self);
    arena_free(&self->slice_arena);
    arena_free(&self->batch_arena);
    free(self->is_seen);
    free(self);
}

sumac_scan *parsed_scan_new(const sumac_scan_request *request)
{
    parsed_scan *self = MEM_NEW(parsed_scan);
    *self = (parsed_scan){.scan = {.open = open_slice,
                                   .read_batch = read_batch,
                                   .get_raw_record = get_raw_record,
                                   .get_extent = get_extent,
                                   .has_seen_column = has_seen_column,
                                   .destroy = destroy_scan},
                          .request = request,
                          .is_seen = MEM_ARRAY(bool, request->projection_count + MAX_PARSED_COLUMNS)};
    return &self->scan;
}

bool scan_sample_column(sumac_source *source, const sumac_input_schema *schema,
                        const sumac_input_options *options, sumac_text name, sumac_text **cells,
                        size_t *count, sumac_arena *arena, sumac_error *err)
{
    const sumac_plan plan = {.input = *options,
                             .columns = &(sumac_plan_column){.name = name},
                             .column_count = 1,
                             .where = EXPR_NONE};
    const sumac_scan_request request = {.plan = &plan,
                                        .projection = &name,
                                        .column_indexes = &(uint32_t){},
                                        .projection_count = 1,
                                        .resources = {SAMPLE_SCAN_BYTES, tempfile_get_default_directory()},
                                        .bounded_time = EXPR_NONE};
    const sumac_slice slice = {.source = source, .schema = schema, .end = UINT64_MAX, .is_start_exact = true};
    sumac_scan *scan =
        (schema->parsed_count ? parsed_scan_new : format_find(schema->format)->create_scan)(&request);
    sumac_scan_batch batch = {};
    bool ok = scan->open(scan, &slice, err) && scan->read_batch(scan, &batch, err);
    *cells = ARENA_ARRAY(arena, sumac_text, BATCH_ROWS);
    *count = 0;
    for (size_t bytes = 0; ok && *count < batch.row_count && bytes < INPUT_SAMPLE_BYTES; ++*count) {
        (*cells)[*count] = arena_copy(arena, batch.columns[0].cells[*count]);
        bytes += (*cells)[*count].len;
    }
    scan->destroy(scan);
    return ok;
}
