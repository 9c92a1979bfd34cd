/* Finds the lines that start a record, where all other lines continue the record before them. */
#pragma once

#include "common/plan/input.h"

typedef struct sumac_record_matcher sumac_record_matcher;

static inline bool multiline_is_enabled(sumac_format format, const sumac_input_options *options)
{
    return format == FORMAT_NGINX_ERROR || options->record_start;
}

/* Returns the matcher for --record-start, or else nginx's error log. Fails if the pattern is invalid. */
[[nodiscard]] sumac_record_matcher *record_matcher_new(const sumac_input_options *options, sumac_error *err);
/* Frees `*matcher` and sets it to NULL. Does nothing if it is already NULL. */
void record_matcher_destroy(sumac_record_matcher **matcher);
/* `line` excludes its line end. A line on which the pattern exceeds a matching limit starts a record. */
bool record_matcher_is_start(sumac_record_matcher *matcher, sumac_text line);

bool multiline_is_nginx_error_start(sumac_text line);

/* Returns the offset of the last line of `lines` that starts a record, or 0. */
size_t multiline_find_boundary(const sumac_input_options *options, sumac_text lines);
