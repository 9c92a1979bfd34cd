/* Infers an input's format, dialect and columns from a sample of its first bytes. */
#pragma once

#include "common/io/source.h"
#include "common/plan/input.h"

typedef enum : uint8_t {
    SAMPLE_RAW_SOURCE,      /* the source is the raw input */
    SAMPLE_COMPLETE_STREAM, /* the source is a complete, decoded stream */
    SAMPLE_STREAM_PREFIX,   /* the source is a prefix of a decoded stream */
} sumac_sample_kind;

/*
 * Infers `*schema` from `source`. With SAMPLE_STREAM_PREFIX it may instead set `*needs_more_input`. Error
 * messages are prefixed with `name`.
 */
[[nodiscard]] bool infer_input_schema(sumac_source *source, sumac_sample_kind kind, const char *name,
                                      const sumac_input_options *options, sumac_input_schema *schema,
                                      bool *needs_more_input, sumac_arena *arena, sumac_error *err);
