/* Infers from an input's sample which columns contain text, and which number style each uses. */
#pragma once

#include "common/io/source.h"
#include "common/plan/input.h"

/* Sets each column's `has_text` and `style`, and adds notes. `records` is the padded sample data. */
void infer_column_types(sumac_text records, const sumac_input_options *options, sumac_input_schema *schema,
                        sumac_arena *arena);
/* Sets the `nested_hints` of a format that declares its columns' types, from the first rows of `source`. */
[[nodiscard]] bool infer_item_types(sumac_source *source, const sumac_input_options *options,
                                    sumac_input_schema *schema, sumac_arena *arena, sumac_error *err);
