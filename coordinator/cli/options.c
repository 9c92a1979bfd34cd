#include "coordinator/cli/options.h"

static const sumac_command_info commands[] = {
    {"group",
     "[INPUT...]",
     "Aggregate rows by keys, with optional subtotals",
     FOR_GROUP,
     "Outputs one row for each value of the keys, sorted by key. With no keys, outputs a single row.",
     {"Revenue and orders by day and region\n"
      "sumac group sales.csv --by order_date,region --agg 'sum(total) as revenue, count(*)'",
      "The ten paths with the most server errors\n"
      "sumac group 'logs/*.gz' --by path --where 'status >= 500' --order-by 'count desc' --limit 10",
      "A hierarchy with subtotals\n"
      "sumac group sales.csv --by region,country --agg 'sum(total)' --rollup --to tree"}},
    {"pivot",
     "[INPUT...]",
     "Turn a key's values into columns",
     FOR_PIVOT,
     "Outputs a row for each value of --by and a column for each value of --on. From 100 columns there is a "
     "warning, "
     "and over 1,000 the job fails.",
     {"Units by sku and region, with totals, as a spreadsheet\n"
      "sumac pivot sales.csv --on region --by sku --values units --agg sum --totals -o report.xlsx",
      "Requests by hour and status\n"
      "sumac pivot access.log --on status --by 'hour(time) as hour' --agg 'count(*)'"}},
    {"unpivot",
     "[INPUT...]",
     "Turn columns into rows of names and values",
     FOR_UNPIVOT,
     "Outputs a row for each unpivoted column of each row, in input order. Specify --keep or --columns, and "
     "the "
     "other defaults to the remaining columns.",
     {"A row for each store and week\n"
      "sumac unpivot weekly.csv --keep store --names-to week --values-to units",
      "Only the columns that start with w, and no empty cells\n"
      "sumac unpivot weekly.csv --columns 'w*' --drop-nulls"}},
    {"profile",
     "[INPUT...]",
     "Describe each column",
     FOR_PROFILE,
     "Reports each column's type, NULLs, distinct values and range, and whether it would make a good pivot: "
     "green, "
     "yellow or red.",
     {"What is in this file?\nsumac profile events.jsonl",
      "Two columns, in some rows only\nsumac profile sales.csv --columns sku,total --where 'units > 1'"}},
    {"sql",
     "QUERY",
     "Run SELECT, PIVOT or UNPIVOT",
     FOR_SQL,
     "Runs one query in DuckDB's dialect. A source is 'a file or glob', a list of them in brackets, '-' for "
     "stdin, or "
     "another query in parentheses. There are no joins or window functions.",
     {"Errors by service\n"
      "sumac sql \"SELECT service, count(*) FROM 'events.jsonl' WHERE http.status >= 500 GROUP BY ALL\"",
      "A pivot\nsumac sql \"PIVOT 'sales.csv' ON region USING sum(total) GROUP BY sku\"",
      "A query from a file\nsumac sql -f report.sql"}},
    {"keygen",
     "FILE",
     "Make a key for --listen and its workers",
     FOR_TOOLS,
     "Writes a new key that only you can read. The coordinator and each worker take it with --key.",
     {"Make a key\nsumac keygen cluster.key"}},
    {"completions",
     "SHELL",
     "Print completions for bash, zsh or fish",
     FOR_TOOLS,
     "Prints a script that completes sumac's commands and options.",
     {"Turn them on in this bash\nsource <(sumac completions bash)"}},
    {"man",
     "",
     "Print the manual page",
     FOR_TOOLS,
     "Prints the manual page as roff.",
     {"Read it\nsumac man | man -l -"}},
    {"help",
     "[COMMAND]",
     "Explain a command, or list the functions",
     FOR_TOOLS,
     "Explains a command. `sumac help functions` lists the aggregates and functions.",
     {"All options of pivot\nsumac help pivot"}},
};

#define FIELD_OFFSET(member) offsetof(sumac_arguments, member)
#define QUERY(name_, argument_, commands_, parse_, member)                                                   \
    .name = (name_), .argument = (argument_), .command_mask = (commands_), .parse = (parse_),                \
    .field_offset = FIELD_OFFSET(member)
#define JOB(section_, name_, argument_, parse_, member)                                                      \
    QUERY(name_, argument_, FOR_JOBS, parse_, member), .section = (section_)
#define INPUT(...) JOB(SECTION_INPUT, __VA_ARGS__)
#define OUTPUT(...) JOB(SECTION_OUTPUT, __VA_ARGS__)
#define RUN(...) JOB(SECTION_RUN, __VA_ARGS__)

constexpr int FOR_GROUPINGS = FOR_GROUP | FOR_PIVOT;
constexpr size_t MAX_FOOTER_LINES = 10000;
constexpr size_t MAX_PROCESS_COUNT = 65536;

static const sumac_option options[] = {
    {QUERY("on", "KEYS", FOR_PIVOT, parse_repeated, subcommand.on),
     .help = "The keys whose values become columns"},
    {QUERY("by", "KEYS", FOR_GROUPINGS, parse_repeated, subcommand.by),
     .help = "The keys of the rows: columns or expressions, each with an optional `as name`"},
    {QUERY("values", "COLUMN", FOR_PIVOT, parse_repeated, subcommand.values),
     .help = "The column that fills the cells"},
    {QUERY("agg", "MEASURES", FOR_GROUP, parse_repeated, subcommand.agg),
     .help = "The aggregates to compute for each group, such as 'sum(total) as revenue' (default count(*))"},
    {QUERY("agg", "MEASURES", FOR_PIVOT, parse_repeated, subcommand.agg),
     .help = "The aggregate for each cell, such as 'sum(total)'. With --values, a function's name: first "
             "(the default), "
             "last, sum, mean, median, min, max, len or any other of one argument"},
    {QUERY("rollup", nullptr, FOR_GROUPINGS, parse_flag, subcommand.has_rollup), .depends_on = "by",
     .excludes = "cube sets",
     .help = "Add a subtotal after each group's details, and a grand total. Order and limit then act among "
             "siblings"},
    {QUERY("cube", nullptr, FOR_GROUP, parse_flag, subcommand.has_cube), .depends_on = "by",
     .excludes = "sets", .help = "Add subtotals for every combination of up to 12 keys"},
    {QUERY("sets", "SETS", FOR_GROUP, parse_repeated, subcommand.sets),
     .help = "Group by just these combinations: '(a,b),(a),()'"},
    {QUERY("totals", nullptr, FOR_PIVOT, parse_flag, subcommand.has_totals),
     .help = "Add a column and a row of totals"},
    {QUERY("in", "VALUES", FOR_PIVOT, parse_repeated, subcommand.in), .excludes = "column-order",
     .help = "Create columns for only these values, in this order, and drop other rows"},
    {QUERY("column-order", "ORDER", FOR_PIVOT, parse_column_order, subcommand.orders_by_first_seen),
     .get_choice = get_column_order_choice,
     .help = "Order the columns by value (the default) or by first appearance"},
    {QUERY("percent", "BASE", FOR_PIVOT, parse_choice, subcommand.percent), .get_choice = get_percent_choice,
     .help = "Output sums and counts as percentages of their row, their column or the total"},
    {QUERY("fill", "VALUE", FOR_PIVOT, parse_string, subcommand.fill), .help = "The value for empty cells"},
    {QUERY("keep", "COLUMNS", FOR_UNPIVOT, parse_repeated, subcommand.keep),
     .help = "The columns to repeat in each row: names or * patterns"},
    {QUERY("columns", "COLUMNS", FOR_UNPIVOT | FOR_PROFILE, parse_repeated, subcommand.columns),
     .help = "The columns to work on: names or * patterns"},
    {QUERY("names-to", "NAME", FOR_UNPIVOT, parse_nonempty, subcommand.names_to),
     .help = "The name of the column of names (default metric_name)"},
    {QUERY("values-to", "NAME", FOR_UNPIVOT, parse_nonempty, subcommand.values_to),
     .help = "The name of the column of values (default metric_value)"},
    {QUERY("drop-nulls", nullptr, FOR_UNPIVOT, parse_flag, subcommand.drops_nulls),
     .help = "Drop rows whose value is NULL"},
    {QUERY("unpivot", "COLUMNS", FOR_GROUPINGS, parse_repeated, subcommand.unpivot),
     .help = "First unpivot these columns, as metric_name and metric_value"},
    {QUERY("join", "'FILE using KEY'", FOR_NON_SQL_JOBS, parse_repeated, subcommand.joins),
     .help = "Add the columns of the row of FILE with the same KEY; or 'FILE on CONDITION'"},
    {QUERY("unnest", "COLUMN", FOR_NON_SQL_JOBS, parse_repeated, subcommand.unnest),
     .help = "First make a row of each item of this list. Its fields are COLUMN.field"},
    {QUERY("where", "CONDITION", FOR_NON_SQL_JOBS, parse_repeated, subcommand.where),
     .help = "Keep only the rows that satisfy CONDITION"},
    {QUERY("having", "CONDITION", FOR_GROUPINGS, parse_repeated, subcommand.having),
     .help = "Keep only the groups that satisfy CONDITION"},
    {QUERY("fill-gaps", nullptr, FOR_GROUP, parse_flag, subcommand.fills_gaps), .depends_on = "by",
     .help = "Add the missing buckets of the time key. Their counts are 0, and other aggregates NULL"},
    {QUERY("qualify", "CONDITION", FOR_GROUP, parse_repeated, subcommand.qualify),
     .help = "Keep only the groups that satisfy CONDITION after the windows, such as 'share(revenue) > 0.1'"},
    {QUERY("order-by", "TERMS", FOR_GROUPINGS, parse_repeated, subcommand.order_by), .excludes = "no-sort",
     .help = "Sort by outputs or aggregates, such as 'revenue desc, region'"},
    {QUERY("limit", "N", FOR_NON_SQL_JOBS, parse_count, subcommand.limit), .help = "Output at most N rows"},
    {QUERY("per", "KEYS", FOR_GROUP, parse_repeated, subcommand.per), .depends_on = "limit",
     .help = "Apply --limit to each value of these keys, and sort by them first"},
    {QUERY("file", "FILE", FOR_SQL, parse_nonempty, query_file), .short_name = 'f',
     .help = "Read the query from a file; - is stdin"},
    {QUERY("no-sort", nullptr, FOR_GROUPINGS | FOR_SQL, parse_flag, settings.is_unsorted),
     .help = "Output the groups in any order, which is faster when there are millions"},
    {QUERY("max-pivot-columns", "N", FOR_PIVOT | FOR_PROFILE | FOR_SQL, parse_count,
           settings.max_pivot_columns),
     .min_value = 1,
     .help = "Fail if a pivot has more than N values (default 1000, or $SAFETY_MAX_PIVOT_COLUMNS)"},
    {QUERY("explain", nullptr, FOR_JOBS, parse_flag, command.is_explain),
     .help = "Print the plan, the inputs' formats and the partitions, and run nothing"},

    {INPUT("exclude", "GLOB", parse_repeated, exclusions),
     .help = "Leave out the files whose name or directory matches. May be repeated"},
    {INPUT("since", "TIME", parse_nonempty, since),
     .help = "Keep the rows from this time on, or those of the last 90m, 30d and so on"},
    {INPUT("until", "TIME", parse_nonempty, until), .help = "Keep the rows before this time"},
    {INPUT("from", "FORMAT", parse_input_format, command.input.format), .get_choice = get_input_format_choice,
     .excludes = "log-format regex", .help = "The inputs' format, if it should not be detected"},
    {INPUT("log-format", "STRING", parse_nonempty, log_format), .excludes = "regex",
     .help = "Read logs by nginx's log_format or Apache's LogFormat, pasted as it is"},
    {INPUT("regex", "PATTERN", parse_nonempty, regex),
     .help = "Read lines by a PCRE2 pattern, with a column for each named group"},
    {INPUT("record-start", "PATTERN", parse_nonempty, command.input.record_start), .excludes = "log-format",
     .help = "Join each line that does not match to the one before it, as in a stack trace"},
    {INPUT("parse", "COLUMN[=FORMAT]", parse_repeated, parsed_columns),
     .help = "Read a column's text as jsonl, logfmt or access, and add its fields as columns"},
    {INPUT("delimiter", "CHAR", parse_delimiter, command.input.delimiter),
     .help = "The separator of fields; tab for a tab"},
    {INPUT("skip", "N", parse_count, command.input.skip_lines),
     .help = "Skip N lines at the start of each file"},
    {INPUT("skip-footer", "N", parse_count, command.input.footer_line_count), .max_value = MAX_FOOTER_LINES,
     .help = "Skip the last N non-empty lines of each file. 0 keeps a last row of totals"},
    {INPUT("header", nullptr, parse_flag, command.input.has_header), .excludes = "no-header names",
     .help = "The first row names the columns, even if it looks like data"},
    {INPUT("no-header", nullptr, parse_flag, command.input.no_header),
     .help = "The first row is data. The columns are c1, c2 and so on"},
    {INPUT("names", "NAMES", parse_comma_list, column_names),
     .help = "The columns' names, for files with no header"},
    {INPUT("no-quotes", nullptr, parse_flag, command.input.no_quotes),
     .help = "Treat quote characters as data"},
    {INPUT("ragged", nullptr, parse_flag, command.input.is_ragged), .help = "Pad short rows with NULL"},
    {INPUT("trim", nullptr, parse_flag, command.input.trims_cells), .help = "Remove the spaces around cells"},
    {INPUT("records", "PATH", parse_nonempty, command.input.records_path), .excludes = "log-format regex",
     .help = "Read a row for each item of this array in a JSON document, such as data.items"},
    {INPUT("sheet", "NAME", parse_nonempty, command.input.sheet_name),
     .help = "The worksheet of an xlsx input (default: the first)"},
    {INPUT("encoding", "NAME", parse_encoding, command.input.encoding),
     .help = "The inputs' encoding, such as CP1252 (default UTF-8)"},
    {INPUT("null", "TEXT", parse_repeated, null_tokens), .help = "Read this text as NULL. May be repeated"},
    {INPUT("no-marks", nullptr, parse_flag, command.input.no_default_null_tokens),
     .help = "Never read marks such as NA, null or - as NULL"},
    {INPUT("type", "COLUMN=TYPE", parse_column_type, command.input),
     .help = "Declare a column: text, number, duration, size, ip, time or time:CODES"},
    {INPUT("decimal", "MARK", parse_decimal_separator, command.input.decimal_style),
     .get_choice = get_decimal_choice, .help = "The decimal mark of numbers"},
    {INPUT("date-format", "CODES", parse_nonempty, command.input.time_rules.date_format),
     .help = "How times are written, in strptime codes such as %d/%m/%Y"},
    {INPUT("tz", "ZONE", parse_nonempty, time_zone),
     .help = "The zone of buckets, of output and of times without one (default UTC)"},
    {INPUT("year", "YEAR", parse_year, command.input),
     .help = "The year in which a syslog without years starts; 2024-11 gives the month too"},
    {INPUT("skip-bad", nullptr, parse_flag, command.input.skips_bad_rows),
     .help = "Skip and count bad rows, instead of stopping"},
    {INPUT("rejects", "FILE", parse_nonempty, command.rejects_path),
     .help = "As --skip-bad, and list those rows in FILE as CSV"},

    {OUTPUT("to", "FORMAT", parse_nonempty, command.destination.format), .get_choice = writer_get_format_name,
     .help = "The result's format (default table on a terminal, else csv)"},
    {OUTPUT("output", "FILE", parse_nonempty, command.destination.path), .short_name = 'o',
     .help = "Write to FILE or s3://bucket/key, in the format of its extension. .gz and .zst compress"},
    {OUTPUT("stats", "FILE", parse_nonempty, command.stats_path),
     .help = "Write the job's counts to FILE as JSON"},
    {OUTPUT("quiet", nullptr, parse_flag, command.is_quiet), .short_name = 'q',
     .help = "Print only errors on stderr"},

    {RUN("workers", "N", parse_count, worker_count), .max_value = MAX_PROCESS_COUNT,
     .help = "Local worker processes (default one for each core; none with --launch or --listen)"},
    {RUN("memory", "SIZE", parse_size, command.run.memory_bytes), .min_value = 64 * MIB,
     .help =
         "The budget for the job's processes on one machine, such as 2G (default half of RAM; least 64M)"},
    {RUN("temp-dir", "DIR", parse_nonempty, command.run.temp_dir),
     .help = "Where to spill (default $TMPDIR, else /var/tmp)"},
    {RUN("cache", "DIR", parse_nonempty, command.run.cache_path),
     .help =
         "Store each file's partial aggregates in DIR, so that a rerun parses only new and changed files"},
    {RUN("cache-size", "SIZE", parse_size, command.run.cache_bytes), .min_value = 1, .depends_on = "cache",
     .help = "Evict the least recently used cache entries beyond this size (default 10G)"},
    {RUN("partition-size", "SIZE", parse_size, command.run.partition_bytes), .min_value = 1,
     .help = "The amount of input in each task (default automatic)"},
    {RUN("launch", "HOW", parse_nonempty, command.run.launcher_spec),
     .help = "Start workers elsewhere: ssh:HOST,HOST or slurm[:N] or kubernetes:N"},
    {RUN("launch-arg", "ARG", parse_repeated, launch_args), .depends_on = "launch",
     .accepts_option_value = true, .help = "Pass an option on to the launcher. May be repeated"},
    {RUN("ssh", "COMMAND", parse_nonempty, command.run.ssh_command), .depends_on = "launch",
     .help = "The command to run instead of ssh"},
    {RUN("worker-path", "PATH", parse_nonempty, command.run.worker_path),
     .help = "Where sumac-worker is on the other hosts"},
    {RUN("install-worker", nullptr, parse_flag, command.run.installs_worker), .depends_on = "launch",
     .excludes = "worker-path", .help = "Copy sumac-worker to ~/.cache/sumac on each ssh host that lacks it"},
    {RUN("listen", "ADDRESS", parse_nonempty, command.run.listen_address), .depends_on = "key launch",
     .help = "Accept workers that connect to tcp://ADDR:PORT"},
    {RUN("key", "FILE", parse_nonempty, command.run.key_path), .depends_on = "listen launch",
     .help = "The key that `sumac keygen` made"},
    {RUN("wait", "SECONDS", parse_count, command.run.wait_seconds), .max_value = UINT32_MAX,
     .help = "The timeout while no worker is connected (default 60)"},
    {RUN("local-files", nullptr, parse_flag, command.run.has_local_files),
     .help = "Each host reads the inputs from its own disk"},
    {RUN("hosts", "N", parse_count, host_count), .min_value = 1, .max_value = MAX_PROCESS_COUNT,
     .depends_on = "local-files", .help = "How many hosts to wait for, with --listen and --local-files"},

    {QUERY("help", nullptr, FOR_JOBS | FOR_TOOLS, parse_flag, show_help), .section = SECTION_GENERAL,
     .short_name = 'h', .help = "Print help"},
    {QUERY("version", nullptr, FOR_JOBS | FOR_TOOLS, parse_flag, show_version), .section = SECTION_GENERAL,
     .short_name = 'V', .help = "Print the version"},
};

const sumac_command_info *cli_get_command(size_t index)
{
    return index < countof(commands) ? &commands[index] : nullptr;
}

const sumac_option *cli_get_option(size_t index)
{
    return index < countof(options) ? &options[index] : nullptr;
}

sumac_option_parser options_get_parser(unsigned commands_mask)
{
    return (sumac_option_parser){
        .options = options, .option_count = countof(options), .command_mask = commands_mask};
}

const char *cli_get_section_title(sumac_help_section section)
{
    static const char *const titles[SECTION_COUNT] = {"Query", "Input", "Output", "Running", "General"};
    return titles[section];
}
