#include "worker/scan/parquet/fields.h"

#include "common/base/hash_map.h"
#include "common/value/column_parse.h"
#include "worker/scan/format.h"
#include "worker/scan/parquet/statistics.h"

constexpr size_t NAMES_MAX_BYTES = 64 * MIB;

typedef struct {
    sumac_parquet_fields *fields;
    sumac_hash_map name_counts;
    size_t name_bytes;
    sumac_arena *arena;
} field_lister;

/* Adds the suffix _1, _2 etc. to a repeated name. */
static sumac_text make_unique_name(field_lister *self, sumac_text name)
{
    size_t index = self->fields->count;
    bool is_new = hash_map_insert(&self->name_counts, self->arena, name, index) == index;
    return is_new ? name : arena_printf(self->arena, "%s_%zu", name.data, index);
}

static void list_children(field_lister *self, const sumac_parquet_node *parent, sumac_text prefix)
{
    const sumac_parquet_node *node = parent + 1;
    for (size_t i = 0; i < parent->child_count && self->name_bytes <= NAMES_MAX_BYTES;
         i++, node = parquet_get_next_sibling(node)) {
        if (node->leaf_count == 0)
            continue;
        sumac_text name =
            arena_printf(self->arena, "%s%.*s", prefix.data, (int)node->name.len, node->name.data);
        self->name_bytes += name.len;
        bool is_repeated = node->repetition == REPETITION_REPEATED;
        bool is_struct = !node->is_leaf && !is_repeated && node->logical_type != LOGICAL_LIST &&
                         node->logical_type != LOGICAL_MAP;
        sumac_parquet_field field = {make_unique_name(self, name), node, !node->is_leaf || is_repeated,
                                     is_struct};
        *ARENA_PUSH(self->arena, self->fields->items, self->fields->count) = field;
        if (is_struct)
            list_children(self, node, arena_printf(self->arena, "%s.", name.data));
    }
}

bool parquet_list_fields(const sumac_parquet_metadata *metadata, sumac_parquet_fields *fields,
                         sumac_arena *arena, sumac_error *err)
{
    *fields = (sumac_parquet_fields){};
    field_lister lister = {.fields = fields, .arena = arena};
    list_children(&lister, metadata->nodes, TEXT(""));
    if (lister.name_bytes > NAMES_MAX_BYTES)
        return sumac_fail(err, SUMAC_ELIMIT, nullptr, "the column names exceed the limit of 64 MiB");
    return fields->count <= INPUT_MAX_COLUMNS || format_fail_column_limit(err);
}

/* Marks the floating-point leaves whose statistics do not exclude an infinity. */
[[nodiscard]] static bool find_unbounded_leaves(const sumac_parquet_metadata *metadata, bool *is_unbounded,
                                                sumac_arena *arena, sumac_error *err)
{
    bool has_floats = false;
    for (size_t i = 0; i < metadata->leaf_count; i++)
        has_floats |= parquet_is_floating_point(metadata->leaves[i]);
    sumac_column_chunk *chunks = ARENA_ARRAY(arena, sumac_column_chunk, metadata->leaf_count);
    sumac_arena scratch = {};
    bool ok = true;
    for (size_t group_index = 0; ok && has_floats && group_index < metadata->row_group_count; group_index++) {
        ok = parquet_parse_chunks(metadata, &metadata->row_groups[group_index], chunks, err);
        arena_reset(&scratch);
        for (size_t i = 0; ok && i < metadata->leaf_count; i++) {
            sumac_vector bounds;
            is_unbounded[i] |=
                parquet_is_floating_point(metadata->leaves[i]) && !chunk_has_only_nulls(&chunks[i]) &&
                !chunk_get_bounds(&chunks[i], metadata->leaves[i], &(sumac_zone){}, &bounds, &scratch);
        }
    }
    arena_free(&scratch);
    return ok;
}

/* A number vector cannot hold an infinity, so a column that may have one is read as cells. */
static sumac_input_column describe_field(const sumac_parquet_field *field, bool may_be_infinite)
{
    sumac_type type = field->is_json ? TYPE_CELL : parquet_get_leaf_type(field->node);
    const sumac_parquet_node *node = field->node;
    sumac_type_hints hints = {.type = type_get_column_type(type)};
    if (field->is_json || node->logical_type == LOGICAL_JSON)
        hints.type = COLUMN_TYPE_JSON;
    else if (type == TYPE_CELL)
        hints.type = node->logical_type == LOGICAL_TIME ? COLUMN_TYPE_TIME_OF_DAY : COLUMN_TYPE_TEXT;
    hints.has_text = type == TYPE_CELL && hints.type != COLUMN_TYPE_TIME_OF_DAY;
    hints.style_mask = style_to_bit(type == TYPE_NUMBER ? NUMBER_STYLE_POINT : NUMBER_STYLE_UNKNOWN);
    hints.is_inexact = type == TYPE_NUMBER && parquet_is_floating_point(node);
    if (hints.is_inexact)
        hints.float_bytes = node->physical_type == PHYSICAL_DOUBLE ? sizeof(double) : sizeof(float);
    return (sumac_input_column){.name = field->name,
                                .type = may_be_infinite ? TYPE_CELL : type,
                                .is_hidden = field->is_hidden,
                                .hints = hints};
}

bool parquet_infer_schema(sumac_source *source, sumac_input_schema *schema, sumac_arena *arena,
                          sumac_error *err)
{
    sumac_parquet_metadata metadata = {};
    sumac_parquet_fields fields = {};
    bool ok =
        parquet_read_metadata(source, &metadata, err) && parquet_list_fields(&metadata, &fields, arena, err);
    bool *is_unbounded = ARENA_ARRAY(arena, bool, metadata.leaf_count);
    ok = ok && find_unbounded_leaves(&metadata, is_unbounded, arena, err);
    *schema = (sumac_input_schema){.format = FORMAT_PARQUET,
                                   .is_fully_sampled = true,
                                   .line_end = '\n',
                                   .row_group_count = metadata.row_group_count,
                                   .format_state = TEXT_NULL,
                                   .columns = ARENA_ARRAY(arena, sumac_input_column, fields.count),
                                   .column_count = fields.count};
    for (size_t i = 0; i < fields.count; i++)
        schema->columns[i] = describe_field(&fields.items[i], is_unbounded[fields.items[i].node->first_leaf]);
    arena_free(&metadata.arena);
    return ok;
}
