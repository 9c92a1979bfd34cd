#include "common/base/tempfile.h"
#include "common/io/multiline.h"
#include "coordinator/cli/command_line.h"
#include "coordinator/cli/manual.h"
#include "coordinator/cli/time_bound.h"
#include "coordinator/sql/parser/query_names.h"
#include "coordinator/sql/planner/planner.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

constexpr int DEFAULT_WAIT_SECONDS = 60;
constexpr size_t QUERY_MAX_BYTES = 16 * MIB;
constexpr int TITLE_MAX_INPUTS = 3;

static bool is_command(const sumac_command_line *line, const char *name)
{
    return line->command && strcmp(line->command->name, name) == 0;
}

[[nodiscard]] static bool check_operand_count(const sumac_command_line *line, size_t min_count,
                                              size_t max_count, sumac_error *err)
{
    const sumac_command_info *command = line->command;
    if (line->operands.count >= min_count && line->operands.count <= max_count)
        return true;
    if (line->operands.count < min_count)
        sumac_fail(err, SUMAC_EUSAGE, nullptr, "%s needs a %s", command->name, command->operands);
    else
        sumac_fail(err, SUMAC_EUSAGE, nullptr, "%s did not expect \"%s\"", command->name,
                   line->operands.items[max_count]);
    return sumac_set_hint(err, "For example: %s", example_get_command(command->examples[0]));
}

[[nodiscard]] static bool format_help(const sumac_command_line *line, sumac_buffer *out, sumac_error *err)
{
    const sumac_command_info *topic = line->command;
    if (is_command(line, "help")) {
        const char *name = line->operands.count ? line->operands.items[0] : nullptr;
        if (name && strcmp(name, "functions") == 0) {
            help_print_functions(out);
            return true;
        }
        topic = name ? cli_find_command(name, err) : nullptr;
        if (name && !topic)
            return false;
    }
    if (topic)
        help_print_command(topic, out);
    else
        help_print_overview(out);
    return true;
}

[[nodiscard]] static bool format_info(const sumac_command_line *line, const sumac_arguments *arguments,
                                      sumac_buffer *out, sumac_error *err)
{
    if (arguments->show_version) {
        buffer_printf(out, "sumac " SUMAC_VERSION "\n");
        return true;
    }
    if (arguments->show_help || is_command(line, "help"))
        return format_help(line, out, err);
    if (!line->command)
        return sumac_fail(err, SUMAC_EUSAGE,
                          "Try `sumac profile FILE` or `sumac group FILE --by COLUMN`. See `sumac --help`.",
                          "a command is needed: group, pivot, unpivot, profile or sql");
    if (is_command(line, "man")) {
        man_print_page(out);
        return check_operand_count(line, 0, 0, err);
    }
    return check_operand_count(line, 1, 1, err) &&
           (completions_print_script(line->operands.items[0], out) ||
            sumac_fail(err, SUMAC_EUSAGE, "The shells are bash, zsh and fish.",
                       "there are no completions for \"%s\"", line->operands.items[0]));
}

[[nodiscard]] static bool print_info(const sumac_command_line *line, const sumac_arguments *arguments,
                                     sumac_error *err)
{
    sumac_buffer text = {};
    bool ok = format_info(line, arguments, &text, err);
    if (ok && (fwrite(text.data, 1, text.len, stdout) < text.len || fflush(stdout) != 0) && errno != EPIPE)
        ok = sumac_fail_errno(err, nullptr, "cannot write to stdout");
    buffer_free(&text);
    return ok;
}

static sumac_text *texts_from_strings(sumac_string_list strings, sumac_arena *arena)
{
    sumac_text *texts = ARENA_ARRAY(arena, sumac_text, strings.count);
    for (size_t i = 0; i < strings.count; i++)
        texts[i] = arena_copy(arena, text_from_string(strings.items[i]));
    return texts;
}

[[nodiscard]] static bool resolve_parsed_columns(sumac_string_list values, sumac_input_options *input,
                                                 sumac_arena *arena, sumac_error *err)
{
    for (size_t i = 0; i < values.count; i++) {
        const char *value = values.items[i], *equals = strrchr(value, '=');
        sumac_format format = FORMAT_DETECT;
        for (sumac_format other = FORMAT_DETECT; equals && other < FORMAT_COUNT; other++)
            if (format_is_embeddable(other) && strcmp(equals + 1, input_format_get_name(other)) == 0)
                format = other;
        if (equals && format == FORMAT_DETECT)
            return sumac_fail(err, SUMAC_EUSAGE,
                              "The formats are jsonl, logfmt, access, ingress-nginx and envoy.",
                              "--parse %s: \"%s\" is not a format for a column", value, equals + 1);
        *ARENA_PUSH(arena, input->parsed, input->parsed_count) = (sumac_parsed_column){
            .name = arena_copy(arena, text_from_range(value, equals ? equals : strchr(value, '\0'))),
            .format = format,
            .format_state = TEXT_NULL};
    }
    return true;
}

[[nodiscard]] static bool resolve_record_start(sumac_input_options *input, sumac_error *err)
{
    if (!input->record_start)
        return true;
    input->format = input->format == FORMAT_DETECT ? FORMAT_LINES : input->format;
    if (input->format != FORMAT_LINES && input->format != FORMAT_REGEX)
        return sumac_fail(err, SUMAC_EUSAGE, "Describe the records with --regex.",
                          "--record-start does not apply to --from %s", input_format_get_name(input->format));
    sumac_record_matcher *matcher = record_matcher_new(input, err);
    bool is_valid = matcher != nullptr;
    record_matcher_destroy(&matcher);
    return is_valid;
}

[[nodiscard]] static bool resolve_input_options(sumac_arguments *arguments, sumac_error *err)
{
    sumac_command *command = &arguments->command;
    sumac_input_options *input = &command->input;
    if (arguments->log_format || arguments->regex) {
        input->format = arguments->regex ? FORMAT_REGEX : FORMAT_LOG_FORMAT;
        input->pattern = arguments->regex ? arguments->regex : arguments->log_format;
    }
    if (!resolve_record_start(input, err) ||
        !resolve_parsed_columns(arguments->parsed_columns, input, &command->arena, err))
        return false;
    input->names = texts_from_strings(arguments->column_names, &command->arena);
    input->name_count = arguments->column_names.count;
    input->no_header |= input->name_count > 0;
    input->null_tokens = texts_from_strings(arguments->null_tokens, &command->arena);
    input->null_token_count = arguments->null_tokens.count;
    input->exclusions = arguments->exclusions.items;
    input->exclusion_count = arguments->exclusions.count;
    input->lists_rejects = command->rejects_path != nullptr;
    input->skips_bad_rows |= input->lists_rejects;

    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    input->time_rules.now = now.tv_sec * TIME_SECOND + now.tv_nsec / 1000;
    return !arguments->time_zone ||
           zone_load(arguments->time_zone, &input->time_rules.zone, &command->arena, err) ||
           sumac_add_context(err, "--tz");
}

[[nodiscard]] static bool resolve_time_range(sumac_arguments *arguments, sumac_error *err)
{
    sumac_input_options *input = &arguments->command.input;
    input->is_cached = arguments->command.run.cache_path != nullptr;
    input->has_since = arguments->since != nullptr;
    input->has_until = arguments->until != nullptr;
    if (input->has_since && !parse_time_bound(arguments->since, &input->time_rules, &input->since, err))
        return sumac_add_context(err, "--since");
    if (input->has_until && !parse_time_bound(arguments->until, &input->time_rules, &input->until, err))
        return sumac_add_context(err, "--until");
    return !input->has_since || !input->has_until || input->since <= input->until ||
           sumac_fail(err, SUMAC_EUSAGE, "A duration counts back from now, as in --since 2h --until 1h.",
                      "--since %s is after --until %s", arguments->since, arguments->until);
}

[[nodiscard]] static bool resolve_run_options(const sumac_command_line *line, sumac_arguments *arguments,
                                              sumac_error *err)
{
    sumac_run_options *run = &arguments->command.run;
    run->has_worker_count = command_line_has_option(line, TEXT("workers"));
    run->worker_count = arguments->worker_count;
    run->host_count = arguments->host_count;
    run->launch_args = arguments->launch_args.items;
    run->launch_arg_count = arguments->launch_args.count;
    if (!run->temp_dir)
        run->temp_dir = tempfile_get_default_directory();
    if (run->has_worker_count && !run->worker_count && !run->launcher_spec && !run->listen_address)
        return sumac_fail(err, SUMAC_EUSAGE, "Every job runs on at least one worker.",
                          "--workers 0 needs --launch or --listen");
    if (run->has_local_files && run->listen_address && !run->launcher_spec && !run->host_count)
        return sumac_fail(err, SUMAC_EUSAGE, "Set --hosts to the number of hosts that have input files.",
                          "--local-files with --listen needs --hosts");
    return true;
}

static bool is_same_path(const char *a, const char *b)
{
    return a && b && strcmp(a, b) == 0 && strncmp(a, "/dev/", 5) != 0;
}

static const char *build_title(const sumac_query *query, sumac_arena *arena)
{
    while (query_get_subquery(query))
        query = query_get_subquery(query);
    size_t count;
    const char *const *patterns = query_get_patterns(query, &count);
    const char *title = strcmp(patterns[0], "-") == 0 ? "stdin" : patterns[0];
    for (size_t i = 1; i < MIN(count, TITLE_MAX_INPUTS); i++)
        title = arena_printf(arena, "%s, %s", title, patterns[i]).data;
    return count > TITLE_MAX_INPUTS
               ? arena_printf(arena, "%s and %zu more", title, count - TITLE_MAX_INPUTS).data
               : title;
}

[[nodiscard]] static bool resolve_destination(sumac_command *command, sumac_error *err)
{
    sumac_destination *destination = &command->destination;
    destination->temp_dir = command->run.temp_dir;
    destination->title = build_title(command->query, &command->arena);
    if (is_same_path(destination->path, "-"))
        destination->path = nullptr;
    if (is_same_path(command->rejects_path, "-") || is_same_path(command->stats_path, "-"))
        return sumac_fail(err, SUMAC_EUSAGE, "Name a file, or /dev/stderr.",
                          "--rejects and --stats cannot write to -, because stdout is for the result");
    if (is_same_path(destination->path, command->rejects_path) ||
        is_same_path(destination->path, command->stats_path) ||
        is_same_path(command->rejects_path, command->stats_path))
        return sumac_fail(err, SUMAC_EUSAGE, nullptr, "-o, --rejects and --stats must name different files");
    size_t count;
    const char *const *patterns = query_get_patterns(command->query, &count);
    for (size_t i = 0; i < count; i++)
        if (is_same_path(patterns[i], command->rejects_path) ||
            is_same_path(patterns[i], command->stats_path))
            return sumac_fail(err, SUMAC_EUSAGE, "Use a different path for --rejects or --stats.",
                              "%s is an input, and would be overwritten", patterns[i]);
    return true;
}

[[nodiscard]] static bool read_query_file(const char *path, sumac_buffer *text, sumac_error *err)
{
    bool is_stdin = strcmp(path, "-") == 0;
    FILE *file = is_stdin ? stdin : fopen(path, "re");
    while (file && !feof(file) && !ferror(file) && text->len <= QUERY_MAX_BYTES)
        text->len += fread(buffer_reserve(text, BUFSIZ), 1, BUFSIZ, file);
    bool ok = file && !ferror(file);
    if (!ok)
        sumac_fail(err, SUMAC_EUSAGE, nullptr, "cannot read the query in %s: %s", path, strerror(errno));
    if (file && !is_stdin)
        fclose(file);
    if (ok && text->data && memchr(text->data, '\0', text->len))
        return sumac_fail(err, SUMAC_EUSAGE, "Save it as UTF-8.", "%s is not text: it contains a NUL byte",
                          path);
    return ok &&
           (text->len <= QUERY_MAX_BYTES ||
            sumac_fail(err, SUMAC_ELIMIT, nullptr, "the query in %s is over the limit of 16 MiB", path));
}

[[nodiscard]] static const char *load_sql_text(const sumac_command_line *line, sumac_arguments *arguments,
                                               sumac_error *err)
{
    const size_t operand_count = arguments->query_file ? 0 : 1;
    if (!check_operand_count(line, operand_count, operand_count, err))
        return nullptr;
    if (!arguments->query_file)
        return line->operands.items[0];
    sumac_buffer text = {};
    const char *sql = nullptr;
    if (read_query_file(arguments->query_file, &text, err)) {
        const sumac_text byte_order_mark = TEXT("\xef\xbb\xbf");
        sql = arena_copy(&arguments->command.arena, buffer_get_text(&text)).data;
        sql += text_starts_with(buffer_get_text(&text), byte_order_mark) ? byte_order_mark.len : 0;
    }
    buffer_free(&text);
    return sql;
}

[[nodiscard]] static const sumac_query *build_subcommand_query(const sumac_command_line *line,
                                                               sumac_arguments *arguments,
                                                               const sumac_query_settings *settings,
                                                               sumac_error *err)
{
    sumac_arena *arena = &arguments->command.arena;
    sumac_subcommand_options *subcommand = ARENA_NEW(arena, sumac_subcommand_options);
    *subcommand = arguments->subcommand;
    subcommand->inputs = line->operands;
    const char *missing_option = nullptr;
    sumac_query_builder_fn *build_query = query_from_profile;
    arguments->command.input.allows_unknown_year = line->command->mask == FOR_PROFILE;
    if (line->command->mask == FOR_GROUP) {
        build_query = query_from_group;
        const char *format = arguments->command.destination.format;
        subcommand->has_rollup |= format && strcmp(format, "tree") == 0 && subcommand->by.count &&
                                  !subcommand->has_cube && !subcommand->sets.count;
    } else if (line->command->mask == FOR_PIVOT) {
        build_query = query_from_pivot;
        missing_option = subcommand->on.count ? nullptr : "--on";
    } else if (line->command->mask == FOR_UNPIVOT) {
        build_query = query_from_unpivot;
        missing_option =
            subcommand->keep.count || subcommand->columns.count ? nullptr : "--keep or --columns";
    }
    if (!missing_option)
        return build_query(subcommand, settings, arena, err);
    sumac_fail(err, SUMAC_EUSAGE, nullptr, "%s needs %s", line->command->name, missing_option);
    sumac_set_hint(err, "For example: %s", example_get_command(line->command->examples[0]));
    return nullptr;
}

[[nodiscard]] static bool resolve_pivot_limit(const sumac_command_line *line, sumac_query_settings *settings,
                                              sumac_error *err)
{
    static const char env_name[] = "SAFETY_MAX_PIVOT_COLUMNS";
    const char *value = getenv(env_name);
    if (settings->max_pivot_columns)
        return true;
    settings->max_pivot_columns = PIVOT_DEFAULT_COLUMN_LIMIT;
    if (!value || !*value || (line->command->mask & (FOR_GROUP | FOR_UNPIVOT)))
        return true;
    return parse_count(&(sumac_option){.min_value = 1}, value, &settings->max_pivot_columns, nullptr, err) ||
           sumac_add_context(err, "%s", env_name);
}

[[nodiscard]] static bool resolve_job(const sumac_command_line *line, sumac_arguments *arguments,
                                      sumac_error *err)
{
    sumac_command *command = &arguments->command;
    command->kind = COMMAND_JOB;
    sumac_query_settings *settings = ARENA_NEW(&command->arena, sumac_query_settings);
    *settings = arguments->settings;
    if (!command_line_check_constraints(line, err) || !resolve_pivot_limit(line, settings, err) ||
        !resolve_input_options(arguments, err) || !resolve_time_range(arguments, err) ||
        !resolve_run_options(line, arguments, err))
        return false;
    sumac_string_list names = {};
    if (line->command->mask == FOR_SQL) {
        const char *sql = load_sql_text(line, arguments, err);
        *ARENA_PUSH(&command->arena, command->query_texts.items, command->query_texts.count) = sql ? sql : "";
        command->run.query_bytes = sql ? strlen(sql) : 0;
        command->query = sql && run_options_limit_query(&command->run, &settings->max_term_count, err)
                             ? query_from_sql(sql, settings, &command->arena, err)
                             : nullptr;
        if (command->query)
            query_names_from_sql(sql, &names, &command->arena);
    } else {
        command->query = build_subcommand_query(line, arguments, settings, err);
        query_names_from_subcommand(&arguments->subcommand, &names, &command->arena);
    }
    command->input.query_names = texts_from_strings(names, &command->arena);
    command->input.query_name_count = names.count;
    command->input.has_footer_line_count = command_line_has_option(line, TEXT("skip-footer"));
    return command->query && resolve_destination(command, err);
}

[[nodiscard]] static bool resolve_command(const sumac_command_line *line, sumac_arguments *arguments,
                                          sumac_error *err)
{
    bool is_info_request = !line->command || arguments->show_help || arguments->show_version;
    if (!is_info_request && (line->command->mask & FOR_JOBS))
        return resolve_job(line, arguments, err);
    if (is_info_request || !is_command(line, "keygen"))
        return print_info(line, arguments, err);
    if (!check_operand_count(line, 1, 1, err))
        return false;
    arguments->command.kind = COMMAND_KEYGEN;
    arguments->command.key_path = line->operands.items[0];
    return true;
}

bool command_parse(int argc, char **argv, sumac_command *command, sumac_error *err)
{
    sumac_arguments arguments = {.command.run.wait_seconds = DEFAULT_WAIT_SECONDS,
                                 .subcommand.limit = LIMIT_NONE};
    sumac_string_list *texts = &arguments.command.query_texts;
    for (int i = 1; i < argc; i++)
        *ARENA_PUSH(&arguments.command.arena, texts->items, texts->count) = argv[i];
    sumac_command_line line;
    bool ok =
        command_line_parse(argc, argv, &line, &arguments, err) && resolve_command(&line, &arguments, err);
    *command = arguments.command;
    return ok;
}

void command_free(sumac_command *command)
{
    arena_free(&command->arena);
    *command = (sumac_command){};
}
