#include "coordinator/cli/options.h"
#include "coordinator/sql/planner/planner.h"
#include "tests/unit/check.h"

#include <stdlib.h>

static sumac_command command;
static sumac_error err;

static void free_command(void)
{
    command_free(&command);
}

TestSuite(options, .fini = free_command);

static bool parse_arguments(char **argv)
{
    int argc = 0;
    while (argv[argc])
        argc++;
    command_free(&command);
    return command_parse(argc, argv, &command, &err);
}

#define PARSE(...) parse_arguments((char *[]){"sumac", __VA_ARGS__, nullptr})
#define ASSERT_USAGE_ERROR(expected_message, ...)                                                            \
    cr_assert(!PARSE(__VA_ARGS__) && err.code == SUMAC_EUSAGE && strstr(err.message, expected_message),      \
              "%s", err.message)

Test(options, omitted_options_use_defaults)
{
    unsetenv("TMPDIR");
    cr_assert(PARSE("group"));
    size_t count;
    cr_assert_str_eq(query_get_patterns(command.query, &count)[0], "-");
    cr_assert_eq(command.kind, COMMAND_JOB);
    cr_assert_eq(command.run.wait_seconds, 60);
    cr_assert_str_eq(command.run.temp_dir, "/var/tmp");
    cr_assert_not(command.run.has_worker_count);
    cr_assert_gt(command.input.time_rules.now, 0);
}

Test(options, sizes_accept_units_and_fractions)
{
    const struct {
        char *text;
        uint64_t bytes;
    } sizes[] = {{"1", 1},          {"7B", 7},        {"2k", 2 * KIB},
                 {"64M", 64 * MIB}, {"3MB", 3 * MIB}, {"1.5GiB", 3 * GIB / 2}};
    for (size_t i = 0; i < countof(sizes); i++) {
        cr_assert(PARSE("group", "--partition-size", sizes[i].text), "%s", err.message);
        cr_assert_eq(command.run.partition_bytes, sizes[i].bytes);
    }
    char *const invalid_sizes[] = {
        "", "M", "-1", "1.5", "1..5M", "1X", "1iB", "99999999999999999999", "9999999999T"};
    for (size_t i = 0; i < countof(invalid_sizes); i++)
        ASSERT_USAGE_ERROR("is not a size", "group", "--partition-size", invalid_sizes[i]);
}

Test(options, input_options_set_implied_flags)
{
    cr_assert(PARSE("group", "--names", "a,\"b,c\"", "--names=d", "--rejects", "r", "--delimiter", "\\t",
                    "--null", "1,2", "--null", "", "--decimal", ","));
    cr_assert(command.input.no_header && command.input.skips_bad_rows && command.input.lists_rejects);
    cr_assert_eq(command.input.name_count, 3);
    cr_assert(text_equal(command.input.names[1], TEXT("b,c")));
    cr_assert_eq(command.input.null_token_count, 2);
    cr_assert_eq(command.input.delimiter, '\t');
    cr_assert_eq(command.input.decimal_style, NUMBER_STYLE_COMMA);
}

Test(options, launch_arg_accepts_value_with_leading_dashes)
{
    cr_assert(PARSE("group", "--launch", "slurm", "--launch-arg", "--quiet", "--workers", "0"));
    cr_assert_str_eq(command.run.launch_args[0], "--quiet");
    cr_assert(command.run.has_worker_count && !command.is_quiet);
}

Test(options, invalid_values_and_conflicts_are_rejected)
{
    ASSERT_USAGE_ERROR("below the minimum", "group", "--memory", "63M");
    ASSERT_USAGE_ERROR("not an integer", "group", "--limit", "-1");
    ASSERT_USAGE_ERROR("not a year", "group", "--year", "0");
    ASSERT_USAGE_ERROR("not a year", "group", "--year", "2024-13");
    ASSERT_USAGE_ERROR("one ASCII character", "group", "--delimiter", "::");
    ASSERT_USAGE_ERROR("unknown encoding", "group", "--encoding", "runes");
    ASSERT_USAGE_ERROR("time zone", "group", "--tz", "Atlantis/Capital");
    ASSERT_USAGE_ERROR("needs a value", "group", "--by");
    ASSERT_USAGE_ERROR("needs a value", "group", "--by", "--rollup");
    ASSERT_USAGE_ERROR("takes no value", "group", "--ragged=yes");
    ASSERT_USAGE_ERROR("cannot be used with", "group", "--by", "a", "--sets", "()", "--cube");
    ASSERT_USAGE_ERROR("cannot be used with", "group", "--regex", "a", "--from", "csv");
    ASSERT_USAGE_ERROR("needs --by", "group", "--rollup");
    ASSERT_USAGE_ERROR("needs --key", "group", "--listen", "tcp://127.0.0.1:1");
    ASSERT_USAGE_ERROR("needs --hosts", "group", "--listen", "tcp://127.0.0.1:1", "--key", "k",
                       "--local-files");
    ASSERT_USAGE_ERROR("needs --launch", "group", "--workers", "0");
    ASSERT_USAGE_ERROR("different files", "group", "-o", "x", "--stats", "x");
    ASSERT_USAGE_ERROR("needs a QUERY", "sql");
    ASSERT_USAGE_ERROR("did not expect", "sql", "-f", "q.sql", "SELECT 1");
    ASSERT_USAGE_ERROR("needs a FILE", "keygen");
}

Test(options, table_is_sorted_by_section_and_names_are_unique_per_command)
{
    const sumac_option *option;
    for (size_t i = 1; (option = cli_get_option(i)); i++) {
        CHECK(option->section >= cli_get_option(i - 1)->section, "%s", option->name);
        for (size_t j = 0; j < i; j++)
            CHECK(strcmp(cli_get_option(j)->name, option->name) != 0 ||
                      !(cli_get_option(j)->command_mask & option->command_mask),
                  "%s", option->name);
    }
}

/* Fuzzes the option list parser, which matches unquoted column names that may contain any character. */
Test(options, fuzzed_lists_yield_plan_or_usage_error)
{
    static char *const commands[][4] = {{"group", "--by", "--sets", "--order-by"},
                                        {"pivot", "--on", "--in", "--order-by"},
                                        {"pivot", "--on", "--values", "--by"},
                                        {"unpivot", "--keep", "--columns", "--keep"}};
    static const char *const fragments[] = {"a", "a",     "b c",   "it's", "7",  ",", ",",      "(",
                                            ")", " as x", " desc", "*",    "\"", " ", "(null)", "max(a)"};
    sumac_input_column columns[] = {
        {.name = TEXT("a")}, {.name = TEXT("b c")}, {.name = TEXT("it's")}, {.name = TEXT("7")}};
    sumac_input_schema schema = {.format = FORMAT_CSV, .columns = columns, .column_count = countof(columns)};
    unsigned short seed[3] = {4, 5, 6};
    size_t planned_count = 0;
    for (size_t iteration = 0; iteration < 20000; iteration++) {
        sumac_arena arena = {};
        char *argv[9] = {"sumac", commands[iteration % 4][0]};
        for (size_t list_index = 0; list_index <= iteration / 4 % 3; list_index++) {
            const char *text = "";
            for (long count = nrand48(seed) % 3; count >= 0; count--)
                text =
                    arena_printf(&arena, "%s%s", text, fragments[(size_t)nrand48(seed) % countof(fragments)])
                        .data;
            argv[2 + 2 * list_index] = commands[iteration % 4][1 + list_index];
            argv[3 + 2 * list_index] = (char *)text;
        }
        schema.is_empty = iteration % 7 == 0;
        sumac_plan *plan = parse_arguments(argv)
                               ? planner_build_plan(command.query, &command.input,
                                                    &(sumac_planner_input){"t", &schema}, 1, &err)
                               : nullptr;
        CHECK(plan || (err.code == SUMAC_EUSAGE && err.message[0]), "iteration %zu", iteration);
        planned_count += plan != nullptr;
        plan_destroy(&plan);
        arena_free(&arena);
    }
    cr_assert_gt(planned_count, 1000);
}
