/* MessagePack serialization of plans, input options and input schemas. Decoding validates every index. */
#pragma once

#include "common/plan/plan.h"
#include "proto/codec.h"

void serialize_input_options(sumac_codec *codec, sumac_input_options *options);
void input_options_pack(const sumac_input_options *options, sumac_buffer *out);

/* Serializes `plan` except its finalize plan, which only the coordinator uses. */
void plan_pack(const sumac_plan *plan, sumac_buffer *out);
/* Returns NULL if `bytes` is not a valid plan. */
sumac_plan *plan_unpack(sumac_text bytes);

/* Serializes `schema`. Messages carry schemas in packed form, because thousands of files often share one. */
sumac_text input_schema_pack(const sumac_input_schema *schema, sumac_arena *arena);
/* Returns NULL if `bytes` is not a valid input schema. */
sumac_input_schema *input_schema_unpack(sumac_text bytes, sumac_arena *arena);
