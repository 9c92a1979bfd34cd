/* The command and option tables, which drive parsing, --help, the man page and shell completions. */
#pragma once

#include "common/base/option_parser.h"
#include "coordinator/cli/command.h"
#include "coordinator/sql/parser/query.h"

/* The destination of parsed option values. */
typedef struct {
    sumac_command command;
    sumac_subcommand_options subcommand;
    sumac_query_settings settings;
    sumac_string_list parsed_columns, null_tokens, column_names, exclusions, launch_args;
    const char *query_file, *time_zone, *since, *until, *log_format, *regex;
    uint64_t worker_count, host_count;
    bool show_help, show_version;
} sumac_arguments;

typedef enum : uint8_t {
    FOR_GROUP = 1 << 0,
    FOR_PIVOT = 1 << 1,
    FOR_UNPIVOT = 1 << 2,
    FOR_PROFILE = 1 << 3,
    FOR_SQL = 1 << 4,
    FOR_TOOLS = 1 << 5, /* commands that do not run a job */
    FOR_NON_SQL_JOBS = FOR_GROUP | FOR_PIVOT | FOR_UNPIVOT | FOR_PROFILE,
    FOR_JOBS = FOR_NON_SQL_JOBS | FOR_SQL,
} sumac_command_mask;

typedef struct {
    const char *name, *operands, *summary;
    sumac_command_mask mask;
    const char *description;
    const char *examples[4]; /* each is a description line followed by a command line */
} sumac_command_info;

typedef enum : uint8_t {
    SECTION_QUERY,
    SECTION_INPUT,
    SECTION_OUTPUT,
    SECTION_RUN,
    SECTION_GENERAL,
    SECTION_COUNT
} sumac_help_section;

/* Return the table entry at `index`, or NULL if `index` is out of range. */
const sumac_command_info *cli_get_command(size_t index);
const sumac_option *cli_get_option(size_t index);
/* Returns a parser of all options that the commands in `commands_mask` accept. */
sumac_option_parser options_get_parser(unsigned commands_mask);
const char *cli_get_section_title(sumac_help_section section);

/* option_values.c */
sumac_value_parser_fn parse_repeated, parse_comma_list, parse_size;
sumac_value_parser_fn parse_input_format, parse_delimiter, parse_decimal_separator, parse_encoding,
    parse_year, parse_column_type, parse_column_order, parse_choice;
const char *get_input_format_choice(size_t index);
const char *get_percent_choice(size_t index);
const char *get_decimal_choice(size_t index);
const char *get_column_order_choice(size_t index);
/* Appends the allowed values of `option`, joined by `separator`. */
void option_print_choices(const sumac_option *option, const char *separator, sumac_buffer *out);
