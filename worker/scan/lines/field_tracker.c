#include "worker/scan/lines/field_tracker.h"

#include "common/base/hash_map.h"
#include "common/plan/late_fields.h"
#include "worker/scan/column_counts.h"

struct sumac_field_tracker {
    const sumac_input_options *options;
    sumac_arena *arena;
    size_t projection_index;
    bool lists_first_only;
    sumac_hash_map known_names;
    sumac_late_field *fields; /* of the current record, in the batch's arena */
    size_t field_count;
};

sumac_field_tracker *field_tracker_new(const sumac_input_schema *schema, const sumac_binding *binding)
{
    size_t index = 0;
    while (index < binding->projection_count && !column_lists_late_fields(binding->projection[index]))
        index++;
    if (index == binding->projection_count)
        return nullptr;
    sumac_field_tracker *tracker = ARENA_NEW(binding->arena, sumac_field_tracker);
    *tracker =
        (sumac_field_tracker){.options = binding->options,
                              .arena = binding->arena,
                              .projection_index = index,
                              .lists_first_only = column_lists_first_late_fields(binding->projection[index])};
    for (size_t i = 0; i < schema->column_count; i++)
        hash_map_insert(&tracker->known_names, tracker->arena, schema->columns[i].name, 0);
    return tracker;
}

/* Past the column limit the job fails, so further fields need no listing. */
bool field_tracker_is_known(const sumac_field_tracker *tracker, sumac_text name)
{
    return tracker->known_names.count + tracker->field_count > 2 * INPUT_MAX_COLUMNS ||
           hash_map_find(&tracker->known_names, name) != HASH_MAP_NOT_FOUND;
}

void field_tracker_begin_record(sumac_field_tracker *tracker)
{
    tracker->fields = nullptr;
    tracker->field_count = 0;
}

void field_tracker_add_field(sumac_field_tracker *tracker, sumac_text name, sumac_text cell,
                             sumac_text json_value, const sumac_batch *batch)
{
    sumac_count_context context = {.options = tracker->options, .json_records = json_value};
    sumac_column_counts counts = {};
    column_counts_add_cells(&counts, &context, &cell, 1);
    arena_free(&context.scratch);
    sumac_late_field field = {arena_copy(batch->arena, name), TEXT(""), column_counts_get_hints(&counts)};
    field.hints.style_mask = style_to_bit(tracker->options->decimal_style);
    *ARENA_PUSH(batch->arena, tracker->fields, tracker->field_count) = field;
}

void field_tracker_end_record(sumac_field_tracker *tracker, const sumac_batch *batch)
{
    sumac_text *cell = &batch->cells[tracker->projection_index][batch->count];
    *cell = TEXT_NULL;
    if (!tracker->field_count)
        return;
    sumac_buffer packed = {};
    for (size_t i = 0; i < tracker->field_count; i++) {
        pack_late_field(&packed, &tracker->fields[i]);
        if (tracker->lists_first_only)
            hash_map_insert(&tracker->known_names, tracker->arena, tracker->fields[i].name, 0);
    }
    *cell = arena_copy(batch->arena, buffer_get_text(&packed));
    buffer_free(&packed);
}
