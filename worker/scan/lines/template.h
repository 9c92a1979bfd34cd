/* Parses --log-format (nginx's log_format or Apache's LogFormat) into variables and literals. */
#pragma once

#include "common/base/arena.h"

typedef struct {
    sumac_text name;        /* the nginx name; Apache directives are mapped to names of the same style */
    sumac_text time_format; /* strptime codes, for Apache's %{...}t */
    sumac_text suffix;      /* the literal that follows, which may be empty */
} sumac_log_variable;

typedef struct {
    sumac_text prefix; /* the literal before the first variable */
    sumac_log_variable *variables;
    size_t variable_count; /* at least 1 */
    bool is_verbatim;      /* nginx's escape=none: a backslash is a literal byte */
    bool has_dashes;       /* nginx's default escaping: an unset variable is written as - */
} sumac_log_template;

/* Parses `pattern`, which is either the format string or the complete configuration directive. */
[[nodiscard]] bool template_parse(const char *pattern, sumac_log_template *template, sumac_arena *arena,
                                  sumac_error *err);
