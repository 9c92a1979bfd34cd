/*
 * The --log-format scanner. A variable's value ends at the literal that follows it, with no backtracking. For
 * well-known variables, the scanner also uses the number of spaces in the value, and derives the
 * corresponding columns of the access format.
 */
#pragma once

#include "worker/scan/lines/template.h"
#include "worker/scan/lines/web.h"
#include "worker/scan/simd/dispatch.h"

/* How a column is derived from a variable's value. */
typedef enum : uint8_t {
    DERIVE_VALUE,
    DERIVE_METHOD, /* this and the next three are parts of a request line */
    DERIVE_PATH,
    DERIVE_QUERY,
    DERIVE_PROTOCOL,
    DERIVE_TARGET_PATH,
    DERIVE_TARGET_QUERY,
    DERIVE_HOST, /* this and the next are parts of HOST:PORT */
    DERIVE_PORT,
    DERIVE_UTC,     /* an ISO 8601 time in UTC that lacks its Z */
    DERIVE_SECONDS, /* this and the next two are Unix timestamps */
    DERIVE_MILLISECONDS,
    DERIVE_MICROSECONDS,
    DERIVE_TIME_FORMAT,
} sumac_derivation;

typedef enum : uint8_t {
    SYNTAX_DEFAULT,
    SYNTAX_LIST,            /* "a, b" or "a : b", for multiple upstreams or proxies */
    SYNTAX_QUOTED,          /* followed by a quote; may contain escaped quotes */
    SYNTAX_ADDRESS,         /* followed by a colon and a port; IPv6 addresses also contain colons */
    SYNTAX_QUESTION_MARK,   /* "?" or empty */
    SYNTAX_USER,            /* followed by " [" and a time; a client may send any user name */
    SYNTAX_OPTIONAL_QUOTES, /* a word, or text in quotes */
    SYNTAX_OPTIONAL_BRACES, /* text in braces, or absent together with the literal after it */
} sumac_value_syntax;

typedef struct {
    const char *column, *variable;
    sumac_derivation derivation;
} sumac_derived_column;

/* A pattern, and what a preset knows beyond it. The lists are variable names, separated by spaces. */
typedef struct {
    const char *pattern;       /* $_ is no column */
    const char *last_required; /* the line may end after this variable, or any later one */
    const char *numbers, *optionally_quoted, *optionally_braced;
    const char *hidden;      /* no columns, except through derived ones */
    bool has_signed_numbers; /* -1 is NULL, and a number may start with a plus sign */
    bool has_absolute_urls;  /* `path` omits the scheme and authority */
    bool has_only_words;     /* the last variable does not extend over a space */
    bool has_own_vhost;      /* no variable implies `vhost` */
    sumac_derived_column derived[8];
} sumac_log_layout;

typedef struct {
    sumac_log_variable variable;
    sumac_value_syntax syntax;
    bool is_numeric;    /* the value is validated, so that a wrong format does not match by chance */
    bool has_fast_path; /* the literal is under 8 bytes, and its first occurrence usually ends the value */
    bool precedes_args; /* like $uri in $uri$is_args$args, which a dash follows if there is no query */
    size_t inner_delimiter_count; /* occurrences of the literal's first byte inside the value */
    char next_first_byte;         /* if no literal follows: the first byte of the next value */
    char next_delimiter;          /* if no literal follows: the first byte of the next literal */
    sumac_text value;             /* the value in the current line */
} sumac_format_part;

typedef struct {
    size_t part_index;
    sumac_derivation derivation;
} sumac_column_source;

typedef struct {
    sumac_line_scanner line;
    const sumac_time_rules *time_rules;
    sumac_text prefix;
    sumac_format format; /* a preset's, for error messages; or FORMAT_DETECT */
    sumac_log_layout layout;
    bool is_verbatim;
    sumac_format_part *parts;
    size_t part_count, required_count;
    size_t split_count;           /* the leading parts that are validated or projected */
    sumac_column_source *sources; /* indexed by field */
    size_t source_count;
    sumac_buffer scratch;
} sumac_format_scanner;

SIMD_DECLARE(sumac_line_parser_fn, log_format_parse);

/* Prepares `scanner` for `layout`, and adds its columns to `schema`. */
[[nodiscard]] bool log_format_compile(sumac_format_scanner *scanner, const sumac_log_layout *layout,
                                      sumac_input_schema *schema, sumac_arena *arena, sumac_error *err);
/* Initializes the `line` and `time_rules` of a compiled `scanner`. */
void log_format_bind(sumac_format_scanner *scanner, sumac_line_parser_fn *parse,
                     const sumac_input_schema *schema, const sumac_binding *binding);
void log_format_destroy_scanner(void *scanner);
/* Returns true if `layout` matches at least half of the first non-blank `lines`. */
bool log_format_matches_majority(const sumac_log_layout *layout, sumac_text lines);

sumac_line_kind log_format_fail_mismatch(const sumac_format_scanner *scanner, sumac_batch *batch,
                                         const char *reason, sumac_text detail);
/*
 * Converts `value` to ISO 8601. An invalid time is returned unchanged, and causes an error only if the query
 * uses it as a time.
 */
sumac_text log_format_normalize_time(sumac_format_scanner *scanner, sumac_column_source source,
                                     sumac_text value, sumac_arena *arena);
