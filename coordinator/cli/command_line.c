#include "coordinator/cli/command_line.h"

#include "coordinator/sql/parser/suggestion.h"

const sumac_command_info *cli_find_command(const char *name, sumac_error *err)
{
    sumac_suggestion suggestion = {.input = text_from_string(name)};
    const sumac_command_info *command;
    for (size_t i = 0; (command = cli_get_command(i)); i++) {
        if (strcmp(command->name, name) == 0)
            return command;
        suggestion_add_candidate(&suggestion, text_from_string(command->name));
    }
    sumac_fail(err, SUMAC_EUSAGE, "`sumac --help` lists the commands.", "there is no command \"%s\"", name);
    if (suggestion.best_match.len)
        sumac_set_hint(err, "Did you mean `sumac %s`?", suggestion.best_match.data);
    return nullptr;
}

static bool fail_unknown_option(const sumac_command_info *command, const char *arg, sumac_error *err)
{
    sumac_text token = {arg, strcspn(arg, "=")};
    size_t dash_count = strspn(arg, "-");
    sumac_suggestion suggestion = {.input = {arg + dash_count, token.len - dash_count}};
    const sumac_option *option;
    for (size_t i = 0; (option = cli_get_option(i)); i++)
        if (!command || (option->command_mask & command->mask))
            suggestion_add_candidate(&suggestion, text_from_string(option->name));
    sumac_option_parser parser = options_get_parser(FOR_JOBS);
    bool has_value;
    bool other_command_option =
        (dash_count == 2 || token.len == 2) && option_parser_find(&parser, arg, &has_value);
    if (command && other_command_option)
        sumac_fail(err, SUMAC_EUSAGE, nullptr, "%.*s is not an option of %s", TEXT_ARG(token), command->name);
    else
        sumac_fail(err, SUMAC_EUSAGE, nullptr, "there is no option %.*s", TEXT_ARG(token));
    if (suggestion.best_match.len && !other_command_option)
        return sumac_set_hint(err, "Did you mean --%s?", suggestion.best_match.data);
    return sumac_set_hint(err, "`sumac %s --help` lists the options.", command ? command->name : "COMMAND");
}

/* Returns the first operand, which names the command, or NULL. Options may precede it. */
static const char *find_command_arg(int argc, char **argv)
{
    sumac_option_parser parser = options_get_parser(FOR_JOBS);
    for (int i = 1; i < argc; i++) {
        if (!is_option_argument(argv[i]))
            return argv[i];
        bool has_value;
        const sumac_option *option = option_parser_find(&parser, argv[i], &has_value);
        if (!option)
            return nullptr;
        i += option->argument && !has_value;
    }
    return nullptr;
}

/* Parses the option at argv[*arg_index]. Increments *arg_index if the value is in the next argument. */
[[nodiscard]] static bool consume_option(char **argv, int argc, int *arg_index, sumac_command_line *line,
                                         sumac_arguments *arguments, sumac_error *err)
{
    sumac_option_parser parser = options_get_parser(line->command ? line->command->mask : FOR_JOBS);
    parser.target = arguments;
    parser.arena = &arguments->command.arena;
    const sumac_option *option;
    if (!option_parser_consume(&parser, argc, argv, arg_index, &option, err))
        return false;
    if (!option)
        return fail_unknown_option(line->command, argv[*arg_index], err);
    *ARENA_PUSH(parser.arena, line->options, line->option_count) = option;
    return true;
}

bool command_line_parse(int argc, char **argv, sumac_command_line *line, sumac_arguments *arguments,
                        sumac_error *err)
{
    const char *command = find_command_arg(argc, argv);
    *line = (sumac_command_line){.command = command ? cli_find_command(command, err) : nullptr};
    if (command && !line->command)
        return false;
    bool accepts_options = true;
    for (int i = 1; i < argc; i++) {
        // NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): only `argv[argc]` is null
        if (accepts_options && strcmp(argv[i], "--") == 0) {
            accepts_options = false;
        } else if (accepts_options && is_option_argument(argv[i])) {
            if (!consume_option(argv, argc, &i, line, arguments, err))
                return false;
        } else if (command && argv[i] == command) {
            command = nullptr;
        } else {
            *ARENA_PUSH(&arguments->command.arena, line->operands.items, line->operands.count) = argv[i];
        }
    }
    return true;
}

bool command_line_has_option(const sumac_command_line *line, sumac_text name)
{
    for (size_t i = 0; i < line->option_count; i++)
        if (text_equal(text_from_string(line->options[i]->name), name))
            return true;
    return false;
}

/* Returns the first of the space-separated option `names` that is present in `line`, or an empty string. */
static sumac_text find_first_specified(const sumac_command_line *line, const char *names)
{
    while (names && *names) {
        sumac_text name = {names, strcspn(names, " ")};
        if (command_line_has_option(line, name))
            return name;
        names += name.len + (names[name.len] == ' ');
    }
    return TEXT("");
}

bool command_line_check_constraints(const sumac_command_line *line, sumac_error *err)
{
    for (size_t i = 0; i < line->option_count; i++) {
        const sumac_option *option = line->options[i];
        sumac_text conflict = find_first_specified(line, option->excludes);
        if (conflict.len)
            return sumac_fail(err, SUMAC_EUSAGE, "Specify only one of them.",
                              "--%s cannot be used with --%.*s", option->name, TEXT_ARG(conflict));
        if (option->depends_on && !find_first_specified(line, option->depends_on).len)
            return sumac_fail(err, SUMAC_EUSAGE, nullptr, "--%s needs --%.*s", option->name,
                              (int)strcspn(option->depends_on, " "), option->depends_on);
    }
    return true;
}
