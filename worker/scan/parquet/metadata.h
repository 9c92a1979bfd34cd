/* The footer of a Parquet file: its schema tree, and the locations and statistics of its column chunks. */
#pragma once

#include "common/io/source.h"
#include "common/parquet/format.h"
#include "common/parquet/thrift.h"

/* A node of the schema tree. Nodes are stored in preorder, so the first child of a group follows it. */
typedef struct {
    sumac_text name;
    sumac_repetition repetition;
    sumac_physical_type physical_type;
    sumac_logical_type logical_type;
    sumac_parquet_time_unit time_unit;
    bool is_leaf, is_unsigned, is_utc;
    uint32_t value_bytes; /* the size of a decoded value: 4 for BOOLEAN, and 0 for BYTE_ARRAY */
    uint32_t scale;
    uint32_t child_count, subtree_size; /* `subtree_size` includes the node */
    uint32_t first_leaf, leaf_count;
    uint32_t definition_level, repetition_level; /* the levels at which the node is present, and repeats */
} sumac_parquet_node;

typedef struct {
    uint64_t row_count, first_row;
    sumac_text chunks; /* the serialized column chunks, which are parsed on demand */
} sumac_row_group;

typedef struct {
    uint64_t offset, size, value_count;
    sumac_parquet_codec codec;
    sumac_text min_value, max_value; /* PLAIN-encoded, or TEXT_NULL if absent or of unknown sort order */
    int64_t null_count;              /* negative if unknown */
} sumac_column_chunk;

/* A zeroed value is empty. */
typedef struct {
    sumac_parquet_node *nodes; /* node 0 is the root */
    const sumac_parquet_node **leaves;
    sumac_row_group *row_groups; /* only those that have rows */
    size_t node_count, leaf_count, row_group_count;
    uint64_t row_count, data_end;
    bool has_column_orders;
    sumac_arena arena;
} sumac_parquet_metadata;

/* Replaces `*metadata` with the footer of `source`. */
[[nodiscard]] bool parquet_read_metadata(sumac_source *source, sumac_parquet_metadata *metadata,
                                         sumac_error *err);
/* Parses and validates one chunk for each leaf into `chunks`. */
[[nodiscard]] bool parquet_parse_chunks(const sumac_parquet_metadata *metadata, const sumac_row_group *group,
                                        sumac_column_chunk *chunks, sumac_error *err);
/* Parses the list of SchemaElement into `nodes` and `leaves`. */
[[nodiscard]] bool parquet_parse_schema(sumac_cursor *in, size_t node_count, sumac_parquet_metadata *metadata,
                                        sumac_error *err);

/* Fails with "damaged Parquet file: `cause`". */
bool parquet_fail_damaged(sumac_error *err, const char *cause);

static inline const sumac_parquet_node *parquet_get_next_sibling(const sumac_parquet_node *node)
{
    return node + node->subtree_size;
}
