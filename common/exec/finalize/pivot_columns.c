#include "common/exec/finalize/pivot_columns.h"

#include "common/agg/keys.h"
#include "common/base/memory.h"

#include <pthread.h>

/* The state of one --on value, in the shared table and in the per-thread tables. */
typedef struct {
    uint64_t value_id; /* 0 until assigned */
    sumac_number first_seen;
} value_state;

typedef struct {
    const sumac_text *parts; /* the formatted text of each --on key */
    sumac_number first_seen;
    uint32_t value_id;
    uint8_t *calendar_positions; /* for each --on key, its month or weekday, or 0 */
} pivot_value;

struct sumac_pivot_columns {
    const sumac_plan *plan;
    sumac_group_table *thread_tables; /* keyed by the encoded key parts */
    size_t thread_count;
    pthread_mutex_t lock;
    sumac_group_table shared_table; /* keyed by the formatted key parts */
    pivot_value *values;
    size_t value_count;
    sumac_arena arena;
};

static value_state *get_value_state(char *group)
{
    return (value_state *)group;
}

/* Returns the ID of the value `parts`, assigning one if it is new. `parts` are copied and need no padding. */
static uint32_t intern_value(sumac_pivot_columns *columns, const sumac_text *parts)
{
    sumac_buffer key = {};
    for (size_t i = 0; i < columns->plan->pivot.on_key_count; i++)
        pack_text(&key, parts[i]);
    char *group;
    group_table_upsert(&columns->shared_table, &(sumac_text){key.data, key.len}, 1, &group);
    buffer_free(&key);
    if (get_value_state(group)->value_id == 0) {
        sumac_text *copies = ARENA_ARRAY(&columns->arena, sumac_text, columns->plan->pivot.on_key_count);
        for (size_t i = 0; i < columns->plan->pivot.on_key_count; i++)
            copies[i] = arena_copy(&columns->arena, parts[i]);
        pivot_value *value = ARENA_PUSH(&columns->arena, columns->values, columns->value_count);
        *value = (pivot_value){copies, WORD_NULL, (uint32_t)columns->value_count,
                               ARENA_ARRAY(&columns->arena, uint8_t, columns->plan->pivot.on_key_count)};
        get_value_state(group)->value_id = value->value_id;
    }
    return (uint32_t)get_value_state(group)->value_id;
}

sumac_pivot_columns *pivot_columns_new(const sumac_plan *plan, size_t thread_count, uint64_t seed)
{
    sumac_pivot_columns *columns = MEM_NEW(sumac_pivot_columns);
    *columns =
        (sumac_pivot_columns){.plan = plan, .thread_count = thread_count, .lock = PTHREAD_MUTEX_INITIALIZER};
    columns->thread_tables = MEM_ARRAY(sumac_group_table, thread_count);
    for (size_t thread_index = 0; thread_index < thread_count; thread_index++)
        group_table_init(&columns->thread_tables[thread_index], sizeof(value_state), seed);
    group_table_init(&columns->shared_table, sizeof(value_state), seed);
    for (size_t i = 0; i < plan->pivot.in_column_count; i++)
        intern_value(columns, plan->pivot.in_values + i * plan->pivot.on_key_count);
    return columns;
}

void pivot_columns_destroy(sumac_pivot_columns **columns)
{
    if (!*columns)
        return;
    for (size_t thread_index = 0; thread_index < (*columns)->thread_count; thread_index++)
        group_table_free(&(*columns)->thread_tables[thread_index]);
    group_table_free(&(*columns)->shared_table);
    arena_free(&(*columns)->arena);
    free((*columns)->thread_tables);
    free(*columns);
    *columns = nullptr;
}

static uint32_t intern_row_value(sumac_pivot_columns *columns, const sumac_vector *on_keys, size_t row,
                                 sumac_arena *scratch)
{
    const sumac_plan *plan = columns->plan;
    sumac_text *parts = ARENA_ARRAY(scratch, sumac_text, plan->pivot.on_key_count);
    sumac_buffer formatted = {};
    for (size_t i = 0; i < plan->pivot.on_key_count; i++) {
        parts[i] = TEXT_NULL;
        if (vector_is_null(&on_keys[i], row))
            continue;
        formatted.len = 0;
        vector_format(&on_keys[i], row, &plan->input.time_rules.zone, &formatted);
        parts[i] = arena_copy(scratch, buffer_get_text(&formatted));
    }
    buffer_free(&formatted);
    pthread_mutex_lock(&columns->lock);
    uint32_t value_id = intern_value(columns, parts);
    pthread_mutex_unlock(&columns->lock);
    return value_id;
}

static bool is_earlier(sumac_number position, sumac_number other)
{
    return position != WORD_NULL && (other == WORD_NULL || number_compare(position, other) < 0);
}

void pivot_columns_assign_ids(sumac_pivot_columns *columns, size_t thread_index, const sumac_vector *on_keys,
                              const sumac_number *first_seen, size_t count, uint32_t *value_ids,
                              sumac_arena *scratch)
{
    size_t on_count = columns->plan->pivot.on_key_count;
    sumac_group_table *table = &columns->thread_tables[thread_index];
    const sumac_text **parts = arena_alloc(scratch, on_count * sizeof *parts);
    for (size_t i = 0; i < on_count; i++)
        parts[i] = key_parts_from_values(&on_keys[i], count, scratch);
    char *groups[BATCH_ROWS];
    group_table_upsert(table, keys_join_parts(parts, on_count, count, scratch), count, groups);
    for (size_t row = 0; row < count; row++) {
        value_state *state = get_value_state(groups[row]);
        if (UNLIKELY(state->value_id == 0))
            *state = (value_state){intern_row_value(columns, on_keys, row, scratch), WORD_NULL};
        if (first_seen && is_earlier(first_seen[row], state->first_seen))
            state->first_seen = number_copy(first_seen[row], &table->heap);
        value_ids[row] = (uint32_t)state->value_id;
    }
}

static void merge_first_seen(sumac_pivot_columns *columns)
{
    for (const sumac_group_table *table = columns->thread_tables;
         table < columns->thread_tables + columns->thread_count; table++) {
        for (size_t i = 0; i < table->count; i++) {
            const value_state *state = get_value_state(group_table_get_group(table, i));
            pivot_value *value = &columns->values[state->value_id - 1];
            if (is_earlier(state->first_seen, value->first_seen))
                value->first_seen = state->first_seen;
        }
    }
}

/* Sets the calendar positions of the --on key `key_index`, if each of its values is NULL or one of `names`.
 */
static void assign_calendar_positions(sumac_pivot_columns *columns, size_t key_index,
                                      sumac_calendar_names names)
{
    for (size_t i = 0; i < columns->value_count; i++) {
        sumac_text part = columns->values[i].parts[key_index];
        if (!text_is_null(part) && !cell_get_calendar_position(part, names))
            return;
    }
    for (pivot_value *value = columns->values; value < columns->values + columns->value_count; value++) {
        int position = cell_get_calendar_position(value->parts[key_index], names);
        value->calendar_positions[key_index] = position ? (uint8_t)position : UINT8_MAX;
    }
}

static int compare_values(const void *a, const void *b, void *context)
{
    const pivot_value *left = a, *right = b;
    const sumac_plan *plan = ((const sumac_pivot_columns *)context)->plan;
    int order =
        is_earlier(right->first_seen, left->first_seen) - is_earlier(left->first_seen, right->first_seen);
    for (size_t i = 0; order == 0 && i < plan->pivot.on_key_count; i++) {
        order = left->calendar_positions[i] - right->calendar_positions[i];
        if (order == 0)
            order = cell_compare_natural(left->parts[i], right->parts[i],
                                         plan->finalize.hints[pivot_get_row_key_count(plan) + i],
                                         &plan->input.time_rules);
    }
    return order;
}

/* Returns the output field for `measure` in the column of `value`. `value` is NULL for the total column. */
static sumac_field make_pivot_field(sumac_pivot_columns *columns, const pivot_value *value,
                                    const sumac_field *measure)
{
    const sumac_pivot *pivot = &columns->plan->pivot;
    sumac_buffer name = {};
    if (!value)
        buffer_append_text(&name, TEXT("(all)"));
    for (size_t i = 0; value && i < pivot->on_key_count; i++) {
        buffer_append(&name, "_", i > 0);
        sumac_text alias = pivot->in_column_count
                               ? pivot->in_aliases[(value->value_id - 1) * pivot->on_key_count + i]
                               : TEXT("");
        buffer_append_text(&name, alias.len                       ? alias
                                  : text_is_null(value->parts[i]) ? TEXT("(null)")
                                                                  : value->parts[i]);
    }
    if (pivot->has_measure_suffix) {
        buffer_append_byte(&name, '_');
        buffer_append_text(&name, measure->name);
    }
    sumac_field field = {.name = arena_copy(&columns->arena, buffer_get_text(&name)),
                         .type = text_is_null(pivot->fill) || measure->type == TYPE_TEXT ? measure->type
                                                                                         : TYPE_CELL,
                         .role = ROLE_MEASURE,
                         .hints = measure->hints,
                         .is_total = !value};
    buffer_free(&name);
    return field;
}

[[nodiscard]] static bool check_unique_names(sumac_pivot_columns *columns, const sumac_result_schema *schema,
                                             sumac_error *err)
{
    group_table_clear(&columns->shared_table);
    for (size_t i = 0; i < schema->field_count; i++) {
        sumac_text name = arena_copy(&columns->arena, schema->fields[i].name);
        char *group;
        group_table_upsert(&columns->shared_table, &name, 1, &group);
        if (columns->shared_table.count == i)
            return sumac_fail(err, SUMAC_EUSAGE, "Rename the key with \"as\", or change the value in --on.",
                              "the pivot would have two columns named \"%.*s\"", TEXT_ARG(name));
    }
    return true;
}

bool pivot_columns_build_layout(sumac_pivot_columns *columns, sumac_pivot_layout *layout, sumac_error *err)
{
    const sumac_plan *plan = columns->plan;
    size_t row_key_count = pivot_get_row_key_count(plan), measure_count = pivot_get_measure_count(plan);
    size_t visible_count = plan->pivot.in_column_count ? plan->pivot.in_column_count : columns->value_count;
    merge_first_seen(columns);
    for (size_t i = 0; visible_count > 1 && i < plan->pivot.on_key_count; i++) {
        assign_calendar_positions(columns, i, CALENDAR_MONTHS);
        assign_calendar_positions(columns, i, CALENDAR_WEEKDAYS);
    }
    if (plan->pivot.in_column_count == 0 && visible_count > 1)
        qsort_r(columns->values, visible_count, sizeof *columns->values, compare_values, columns);

    uint32_t *column_indexes = ARENA_ARRAY(&columns->arena, uint32_t, columns->value_count + 1);
    for (size_t value_id = visible_count + 1; value_id <= columns->value_count; value_id++)
        column_indexes[value_id] = PIVOT_NO_COLUMN;
    column_indexes[PIVOT_TOTAL_ID] = plan->pivot.has_total_column ? (uint32_t)visible_count : PIVOT_NO_COLUMN;
    *layout = (sumac_pivot_layout){plan_get_result_schema(plan, &columns->arena), column_indexes,
                                   visible_count + plan->pivot.has_total_column};
    const sumac_field *plan_fields = layout->schema.fields;
    size_t field_count = row_key_count + layout->column_count * measure_count;
    sumac_field *fields = ARENA_ARRAY(&columns->arena, sumac_field, field_count);
    memcpy(fields, plan_fields, row_key_count * sizeof *fields);
    for (size_t column_index = 0; column_index < layout->column_count; column_index++) {
        const pivot_value *value = column_index < visible_count ? &columns->values[column_index] : nullptr;
        if (value)
            column_indexes[value->value_id] = (uint32_t)column_index;
        for (size_t m = 0; m < measure_count; m++)
            fields[row_key_count + column_index * measure_count + m] =
                make_pivot_field(columns, value, &plan_fields[row_key_count + m]);
    }
    layout->schema.fields = fields;
    layout->schema.field_count = field_count;
    layout->schema.is_pivot = true;
    layout->schema.pivot_measure_count = measure_count;
    sumac_text *measure_names = ARENA_ARRAY(&columns->arena, sumac_text, measure_count);
    for (size_t m = 0; m < measure_count; m++)
        measure_names[m] = plan_fields[row_key_count + m].name;
    layout->schema.pivot_measure_names = measure_names;
    layout->schema.pivot_key_name = plan->pivot.on_key_names;
    return check_unique_names(columns, &layout->schema, err);
}
