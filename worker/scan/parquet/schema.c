/* Parses the schema tree and computes its levels. The numbers are the field ids of parquet.thrift. */
#include "worker/scan/parquet/metadata.h"

#include "common/plan/input.h"

constexpr uint32_t MAX_SCHEMA_DEPTH = 100;
constexpr size_t MAX_NODE_COUNT = 4 * INPUT_MAX_COLUMNS;
constexpr uint32_t MAX_DECIMAL_SCALE = 1000;

static void apply_converted_type(sumac_parquet_node *node, int64_t converted_type)
{
    static const sumac_logical_type logical_types[] = {
        [CONVERTED_UTF8] = LOGICAL_STRING,
        [CONVERTED_MAP] = LOGICAL_MAP,
        [CONVERTED_MAP_KEY_VALUE] = LOGICAL_MAP,
        [CONVERTED_LIST] = LOGICAL_LIST,
        [CONVERTED_DECIMAL] = LOGICAL_DECIMAL,
        [CONVERTED_DATE] = LOGICAL_DATE,
        [CONVERTED_TIME_MILLIS] = LOGICAL_TIME,
        [CONVERTED_TIME_MICROS] = LOGICAL_TIME,
        [CONVERTED_TIMESTAMP_MILLIS] = LOGICAL_TIMESTAMP,
        [CONVERTED_TIMESTAMP_MICROS] = LOGICAL_TIMESTAMP,
        [CONVERTED_JSON] = LOGICAL_JSON,
        [CONVERTED_INTERVAL] = LOGICAL_INTERVAL,
    };
    if ((uint64_t)converted_type < countof(logical_types))
        node->logical_type = logical_types[converted_type];
    bool is_millis = converted_type == CONVERTED_TIME_MILLIS || converted_type == CONVERTED_TIMESTAMP_MILLIS;
    node->time_unit = is_millis ? PARQUET_MILLIS : PARQUET_MICROS;
    node->is_unsigned = converted_type >= CONVERTED_UINT_8 && converted_type <= CONVERTED_UINT_64;
    node->is_utc = true;
}

static sumac_parquet_time_unit parse_time_unit(sumac_cursor *in)
{
    int32_t unit = 0;
    THRIFT_FOR_EACH_FIELD(in, field)
    {
        unit = field.id;
        thrift_skip_field(in, field);
    }
    if (unit < PARQUET_MILLIS || unit > PARQUET_NANOS)
        cursor_set_error(in);
    return (sumac_parquet_time_unit)unit;
}

static void parse_logical_type(sumac_cursor *in, sumac_parquet_node *node)
{
    THRIFT_FOR_EACH_FIELD(in, member)
    {
        node->logical_type = (uint32_t)member.id <= LOGICAL_FLOAT16 ? (uint8_t)member.id : LOGICAL_NONE;
        bool is_time = member.id == LOGICAL_TIME || member.id == LOGICAL_TIMESTAMP;
        THRIFT_FOR_EACH_FIELD(in, field)
        {
            if (member.id == LOGICAL_DECIMAL && field.id == 1)
                node->scale = (uint32_t)thrift_read_unsigned(in, field, MAX_DECIMAL_SCALE);
            else if (member.id == LOGICAL_INTEGER && field.id == 2)
                node->is_unsigned = !thrift_read_bool(in, field);
            else if (is_time && field.id == 1)
                node->is_utc = thrift_read_bool(in, field);
            else if (is_time && field.id == 2)
                node->time_unit = parse_time_unit(in);
            else
                thrift_skip_field(in, field);
        }
    }
}

static void parse_node(sumac_cursor *in, sumac_parquet_node *node)
{
    static const uint8_t value_sizes[] = {
        [PHYSICAL_BOOLEAN] = 4, [PHYSICAL_INT32] = 4,  [PHYSICAL_INT64] = 8,     [PHYSICAL_INT96] = 12,
        [PHYSICAL_FLOAT] = 4,   [PHYSICAL_DOUBLE] = 8, [PHYSICAL_BYTE_ARRAY] = 0};
    *node = (sumac_parquet_node){.name = TEXT(""), .time_unit = PARQUET_MICROS};
    int64_t type_length = 0, scale = 0;
    THRIFT_FOR_EACH_FIELD(in, field)
    {
        switch (field.id) {
        case 1:
            node->physical_type = (uint8_t)thrift_read_unsigned(in, field, PHYSICAL_FIXED_BYTES);
            node->is_leaf = true;
            break;
        case 2:
            type_length = thrift_read_integer(in, field);
            break;
        case 3:
            node->repetition = (uint8_t)thrift_read_unsigned(in, field, REPETITION_REPEATED);
            break;
        case 4:
            node->name = thrift_read_binary(in, field);
            break;
        case 5:
            node->child_count = (uint32_t)thrift_read_unsigned(in, field, INT32_MAX);
            break;
        case 6:
            apply_converted_type(node, thrift_read_integer(in, field));
            break;
        case 7:
            scale = thrift_read_integer(in, field);
            break;
        case 10:
            parse_logical_type(in, node);
            break;
        default:
            thrift_skip_field(in, field);
        }
    }
    node->is_leaf &= node->child_count == 0;
    bool is_fixed = node->physical_type == PHYSICAL_FIXED_BYTES,
         is_decimal = node->logical_type == LOGICAL_DECIMAL;
    if ((is_fixed && (type_length <= 0 || (uint64_t)type_length > RECORD_MAX_BYTES)) ||
        (is_decimal && (uint64_t)scale > MAX_DECIMAL_SCALE))
        cursor_set_error(in);
    node->scale = is_decimal ? MAX(node->scale, (uint32_t)scale) : 0;
    node->value_bytes = is_fixed ? (uint32_t)type_length : value_sizes[node->physical_type];
}

/* Parses the next node and its descendants. `parent` is NULL for the root. */
static void parse_subtree(sumac_cursor *in, size_t node_count, const sumac_parquet_node *parent,
                          uint32_t depth, sumac_parquet_metadata *metadata)
{
    if (metadata->node_count == node_count || depth > MAX_SCHEMA_DEPTH) {
        cursor_set_error(in);
        return;
    }
    sumac_parquet_node *node = &metadata->nodes[metadata->node_count++];
    parse_node(in, node);
    node->first_leaf = (uint32_t)metadata->leaf_count;
    if (parent) {
        node->definition_level = parent->definition_level + (node->repetition != REPETITION_REQUIRED);
        node->repetition_level = parent->repetition_level + (node->repetition == REPETITION_REPEATED);
    }
    if (parent && node->is_leaf)
        metadata->leaves[metadata->leaf_count++] = node;
    for (size_t i = 0; i < node->child_count && !in->has_error; i++)
        parse_subtree(in, node_count, node, depth + 1, metadata);
    node->subtree_size = (uint32_t)(metadata->nodes + metadata->node_count - node);
    node->leaf_count = (uint32_t)metadata->leaf_count - node->first_leaf;
}

bool parquet_parse_schema(sumac_cursor *in, size_t node_count, sumac_parquet_metadata *metadata,
                          sumac_error *err)
{
    if (node_count > MAX_NODE_COUNT)
        return sumac_fail(err, SUMAC_ELIMIT, nullptr, "the Parquet schema has %zu nodes; the limit is %zu",
                          node_count, MAX_NODE_COUNT);
    metadata->nodes = ARENA_ARRAY(&metadata->arena, sumac_parquet_node, node_count);
    metadata->leaves = ARENA_ARRAY(&metadata->arena, const sumac_parquet_node *, node_count);
    parse_subtree(in, node_count, nullptr, 0, metadata);
    return (!in->has_error && metadata->node_count == node_count) ||
           parquet_fail_damaged(err, "the schema is malformed, or nested more than 100 levels deep");
}
