/* The columns of a Parquet file. The fields of a struct are columns with dotted names; a list or map is JSON.
 */
#pragma once

#include "common/plan/input.h"
#include "worker/scan/parquet/metadata.h"

typedef struct {
    sumac_text name;
    const sumac_parquet_node *node;
    bool is_json;
    bool is_hidden; /* a struct as a whole, whose fields are columns too */
} sumac_parquet_field;

typedef struct {
    sumac_parquet_field *items;
    size_t count;
} sumac_parquet_fields;

[[nodiscard]] bool parquet_list_fields(const sumac_parquet_metadata *metadata, sumac_parquet_fields *fields,
                                       sumac_arena *arena, sumac_error *err);
/* Reads the footer of `source`, and fills `schema` with one column for each field. */
[[nodiscard]] bool parquet_infer_schema(sumac_source *source, sumac_input_schema *schema, sumac_arena *arena,
                                        sumac_error *err);
