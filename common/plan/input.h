/* The inputs of a job: the user's options, and the schema that a worker inferred for each input. */
#pragma once

#include "common/value/vector.h"

constexpr size_t RECORD_MAX_BYTES = 64 * MIB;
constexpr int SAMPLE_MAX_HALVINGS = 4;
constexpr size_t INPUT_MAX_COLUMNS = 65536;
constexpr size_t MAX_PARSED_COLUMNS = 16;

/*
 * The input formats: enum constant, name, and sumac_input_format in worker/scan/. Detection tries them in
 * this order, so formats with stricter tests come first.
 */
#define INPUT_FORMATS(ROW)                                                                                   \
    ROW(FORMAT_STAGE, "stage", stage_format)                                                                 \
    ROW(FORMAT_CSV, "csv", csv_format)                                                                       \
    ROW(FORMAT_TSV, "tsv", csv_format)                                                                       \
    ROW(FORMAT_PARQUET, "parquet", parquet_format)                                                           \
    ROW(FORMAT_XLSX, "xlsx", csv_format)                                                                     \
    ROW(FORMAT_W3C, "w3c", w3c_format)                                                                       \
    ROW(FORMAT_DOCKER, "docker", docker_format)                                                              \
    ROW(FORMAT_CRI, "cri", cri_format)                                                                       \
    ROW(FORMAT_JSONL, "jsonl", jsonl_format)                                                                 \
    ROW(FORMAT_PGCSV, "pgcsv", pgcsv_format)                                                                 \
    ROW(FORMAT_NGINX_ERROR, "nginx-error", nginx_error_format)                                               \
    ROW(FORMAT_VPC, "vpc", preset_format)                                                                    \
    ROW(FORMAT_NLB, "nlb", preset_format)                                                                    \
    ROW(FORMAT_S3, "s3", preset_format)                                                                      \
    ROW(FORMAT_ENVOY, "envoy", preset_format)                                                                \
    ROW(FORMAT_INGRESS_NGINX, "ingress-nginx", preset_format)                                                \
    ROW(FORMAT_HAPROXY, "haproxy", haproxy_format)                                                           \
    ROW(FORMAT_ALB, "alb", alb_format)                                                                       \
    ROW(FORMAT_ACCESS, "access", access_format)                                                              \
    ROW(FORMAT_SYSLOG, "syslog", syslog_format)                                                              \
    ROW(FORMAT_LOGFMT, "logfmt", logfmt_format)                                                              \
    ROW(FORMAT_LINES, "lines", lines_format)                                                                 \
    ROW(FORMAT_LOG_FORMAT, "log-format", log_format_format)                                                  \
    ROW(FORMAT_REGEX, "regex", regex_format)

#define FORMAT_CONSTANT(constant, name, reader) constant,
typedef enum : uint8_t { FORMAT_DETECT, INPUT_FORMATS(FORMAT_CONSTANT) FORMAT_COUNT } sumac_format;

static inline bool format_is_delimited(sumac_format format)
{
    return format == FORMAT_CSV || format == FORMAT_TSV || format == FORMAT_XLSX;
}

/* Returns true if --parse reads `format`. */
static inline bool format_is_embeddable(sumac_format format)
{
    return format == FORMAT_JSONL || format == FORMAT_LOGFMT || format == FORMAT_ACCESS ||
           format == FORMAT_INGRESS_NGINX || format == FORMAT_ENVOY;
}

/*
 * A column whose text is parsed in a format of its own. In a schema, its `field_count` fields are the columns
 * from `first_column` on, as COLUMN.field, followed up to `end_column` by those whose own name is free. In
 * the options, only `name` and `format` are set.
 */
typedef struct {
    sumac_text name;
    sumac_format format;
    sumac_text format_state;
    size_t first_column, field_count, end_column;
    bool is_source_open_ended; /* the schema's `is_open_ended` without this column's fields */
} sumac_parsed_column;

/* Returns the name of `format` as used by --from and --explain. */
const char *input_format_get_name(sumac_format format);

/* One --type option. */
typedef struct {
    sumac_text name;
    sumac_type_hints hints;
} sumac_declared_type;

/* Zero-initialized options are the defaults. */
typedef struct {
    sumac_format format;
    const char *pattern;         /* from --log-format or --regex */
    const char *record_start;    /* from --record-start */
    sumac_parsed_column *parsed; /* from --parse */
    size_t parsed_count;
    const char *encoding; /* an iconv encoding name */
    const char *sheet_name;
    char delimiter;
    uint64_t skip_lines;
    bool has_header, no_header, no_quotes, is_ragged, trims_cells;
    bool has_footer_line_count; /* --skip-footer is set, so footers are not detected */
    uint64_t footer_line_count;
    const char *records_path; /* from --records */
    sumac_text *query_names;  /* words of the query that may be column names */
    size_t query_name_count;
    sumac_text *names; /* from --names */
    size_t name_count;
    sumac_text *null_tokens; /* from --null */
    size_t null_token_count;
    bool no_default_null_tokens;
    sumac_declared_type *declared_types;
    size_t declared_type_count;
    sumac_number_style decimal_style;
    int32_t year, first_month; /* from --year, in which the month is optional */
    bool allows_unknown_year;  /* a syslog time without a year is text, not an error */
    bool skips_bad_rows, lists_rejects;
    unsigned sample_halvings; /* how often the sample size is halved, for jobs with very many inputs */
    sumac_time_rules time_rules;

    /* Only the coordinator uses these. */
    const char **exclusions; /* from --exclude */
    size_t exclusion_count;
    bool is_cached, has_since, has_until;
    sumac_time since, until;
} sumac_input_options;

typedef struct {
    sumac_text name;
    sumac_type type;         /* of the vectors that the scan returns; TYPE_CELL in a text format */
    bool is_hidden;          /* `*` omits it */
    sumac_type_hints hints;  /* inferred from the sample, or declared by the format or the options */
    sumac_text nested_hints; /* see nested_hints.h; only for a column that the query names */
} sumac_input_column;

/*
 * Inferred from the input's sample only, so it does not depend on how the input is partitioned or
 * transferred.
 */
typedef struct {
    sumac_format format;
    bool is_empty;      /* no header and no rows */
    bool is_decoded;    /* compressed or transcoded: read from the start, with offsets in decoded bytes */
    bool is_sequential; /* a line may depend on any earlier line, so a stream cannot be split into blocks */
    bool is_open_ended; /* a later row may have a field that is not in `columns` */
    bool is_fully_sampled; /* the sample covers the whole input */
    char delimiter, line_end;
    bool has_quotes, has_backslash_escapes;
    bool skips_spaces;               /* spaces after a delimiter are part of it */
    bool has_trailing_delimiter;     /* a row may end with one more delimiter than its columns need */
    bool is_json_document;           /* the text is converted to JSON Lines after decoding */
    uint64_t data_offset, data_line; /* the byte offset of the first record, and the line count before it */
    uint64_t row_group_count;        /* in a Parquet file */
    uint64_t frame_bytes;    /* the first frame of a zstd file that can be split at its frames, or 0 */
    sumac_text format_state; /* opaque format-specific data for the reader */
    sumac_input_column *columns;
    size_t column_count;
    sumac_parsed_column *parsed;
    size_t parsed_count;
    sumac_text *notes; /* messages for the user, without the file name */
    size_t note_count;
} sumac_input_schema;

/* Returns the multiple at which an input of `size` bytes is split: the size of a row group or a frame, or 1.
 */
static inline uint64_t input_schema_get_split_bytes(const sumac_input_schema *schema, uint64_t size)
{
    return schema->row_group_count ? MAX(size / schema->row_group_count, 1) : MAX(schema->frame_bytes, 1);
}

constexpr size_t COLUMN_NONE = SIZE_MAX;

/* Returns true if `a` and `b` are equal, ignoring case and surrounding spaces. */
bool is_loose_name_match(sumac_text a, sumac_text b);
/* Returns true if the query has a word that matches `name`, or the end of a dotted `name`. */
bool input_options_names_column(const sumac_input_options *options, sumac_text name);
/* Returns the last --type for the column `name`, preferring an exact match, or nullptr. */
const sumac_type_hints *input_options_find_declared_type(const sumac_input_options *options, sumac_text name);
/* Returns the index of the column named exactly `name`, else of the first loose match, else COLUMN_NONE. */
size_t input_schema_find_column(const sumac_input_schema *schema, sumac_text name);
/*
 * Like input_schema_find_column, but tries `*next_index` first, so looking up names in input order takes
 * linear time. Initialize `*next_index` to 0.
 */
size_t input_schema_find_next_column(const sumac_input_schema *schema, sumac_text name, size_t *next_index);
