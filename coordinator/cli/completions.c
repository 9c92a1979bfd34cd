/* Generates completion scripts for bash, zsh and fish. */
#include "coordinator/cli/manual.h"

static bool has_argument_type(const sumac_option *option, const char *type)
{
    return option->argument && strcmp(option->argument, type) == 0;
}

static bool accepts_file_operands(const sumac_command_info *command)
{
    return (command->mask & FOR_NON_SQL_JOBS) || strcmp(command->operands, "FILE") == 0;
}

static void print_command_names(sumac_buffer *out)
{
    const sumac_command_info *command;
    for (size_t i = 0; (command = cli_get_command(i)); i++)
        buffer_printf(out, "%s%s", i ? " " : "", command->name);
}

/* Appends the fixed operand values that `command` accepts instead of file names. */
static void print_operand_choices(const sumac_command_info *command, sumac_buffer *out)
{
    if (strcmp(command->operands, "SHELL") == 0) {
        buffer_printf(out, "bash zsh fish");
    } else if (strcmp(command->operands, "[COMMAND]") == 0) {
        print_command_names(out);
        buffer_printf(out, " functions");
    }
}

/* Appends the first clause of `help`, escaped for use inside single quotes. */
static void print_short_help(const char *help, sumac_buffer *out)
{
    sumac_text label = text_trim((sumac_text){help, strcspn(help, ":;,.([\\")});
    for (size_t i = 0; i < label.len; i++)
        buffer_append_text(out, help[i] == '\'' ? TEXT("'\\''") : (sumac_text){help + i, 1});
}

static void print_bash_option(const sumac_option *option, sumac_buffer *out)
{
    buffer_printf(out, "    --%s", option->name);
    if (option->short_name)
        buffer_printf(out, " | -%c", option->short_name);
    if (option->get_choice) {
        buffer_printf(out, ") words='");
        option_print_choices(option, " ", out);
        buffer_printf(out, "' ;;\n");
    } else {
        buffer_printf(
            out, ") %s;;\n",
            has_argument_type(option, "FILE") || has_argument_type(option, "DIR") ? "complete_files=1 " : "");
    }
}

static void print_bash_command(const sumac_command_info *command, sumac_buffer *out)
{
    buffer_printf(out, "        1%s)\n            complete_files=%s words='", command->name,
                  accepts_file_operands(command) ? "1" : "''");
    print_operand_choices(command, out);
    buffer_printf(out, "'\n            options='");
    const sumac_option *option;
    for (size_t i = 0; (option = cli_get_option(i)); i++)
        if (option->command_mask & command->mask)
            buffer_printf(out, "--%s ", option->name);
    buffer_printf(out, "' ;;\n");
}

static void print_bash_script(sumac_buffer *out)
{
    buffer_printf(out, "_sumac() {\n"
                       "    local current=${COMP_WORDS[COMP_CWORD]} words='' options='' complete_files=''\n"
                       "    case ${COMP_WORDS[COMP_CWORD - 1]} in\n");
    const sumac_option *option;
    for (size_t i = 0; (option = cli_get_option(i)); i++)
        if (option->argument && !(i > 0 && strcmp(cli_get_option(i - 1)->name, option->name) == 0))
            print_bash_option(option, out);
    buffer_printf(out, "    *)\n        case $((COMP_CWORD > 1))${COMP_WORDS[1]} in\n");
    const sumac_command_info *command;
    for (size_t i = 0; (command = cli_get_command(i)); i++)
        print_bash_command(command, out);
    buffer_printf(out, "        *) options='--help --version' words='");
    print_command_names(out);
    buffer_printf(out, "' ;;\n"
                       "        esac\n"
                       "        if [[ $current == -* ]]; then words=$options complete_files=''; fi\n"
                       "        ;;\n"
                       "    esac\n"
                       "    if [[ $complete_files ]]; then compopt -o default 2>/dev/null; fi\n"
                       "    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$current\")\n"
                       "}\n"
                       "complete -F _sumac sumac\n");
}

static void print_zsh_option(const sumac_option *option, sumac_buffer *out)
{
    if (option->short_name)
        buffer_printf(out, " \\\n            {-%c,--%s}'[", option->short_name, option->name);
    else
        buffer_printf(out, " \\\n            '%s--%s[", option->parse == parse_repeated ? "*" : "",
                      option->name);
    print_short_help(option->help, out);
    buffer_printf(out, "]");
    if (option->argument)
        buffer_printf(out, ":%s:%s", option->argument,
                      has_argument_type(option, "FILE")  ? "_files"
                      : has_argument_type(option, "DIR") ? "_files -/"
                      : option->get_choice               ? "("
                                                         : " ");
    if (option->get_choice) {
        option_print_choices(option, " ", out);
        buffer_printf(out, ")");
    }
    buffer_printf(out, "'");
}

static void print_zsh_script(sumac_buffer *out)
{
    buffer_printf(
        out, "#compdef sumac\n\n_sumac() {\n    if ((CURRENT == 2)); then\n        local -a subcommands=(\n");
    const sumac_command_info *command;
    for (size_t i = 0; (command = cli_get_command(i)); i++) {
        buffer_printf(out, "            \"%s:%s\"\n", command->name, command->summary);
    }
    buffer_printf(out, "        )\n        _describe command subcommands\n        return\n    fi\n"
                       "    shift words\n    ((CURRENT--))\n    case $words[1] in\n");
    for (size_t i = 0; (command = cli_get_command(i)); i++) {
        buffer_printf(out, "    %s)\n        _arguments '*:operand:%s", command->name,
                      accepts_file_operands(command) ? "_files" : "(");
        print_operand_choices(command, out);
        buffer_printf(out, "%s'", accepts_file_operands(command) ? "" : ")");
        const sumac_option *option;
        for (size_t j = 0; (option = cli_get_option(j)); j++)
            if (option->command_mask & command->mask)
                print_zsh_option(option, out);
        buffer_printf(out, " ;;\n");
    }
    buffer_printf(out,
                  "    esac\n}\n\n"
                  "if [[ $funcstack[1] == _sumac ]]; then _sumac \"$@\"; else compdef _sumac sumac; fi\n");
}

static void print_fish_option(const sumac_option *option, sumac_buffer *out)
{
    buffer_printf(out, "complete -c sumac -n '__fish_seen_subcommand_from");
    const sumac_command_info *command;
    for (size_t i = 0; (command = cli_get_command(i)); i++)
        if (option->command_mask & command->mask)
            buffer_printf(out, " %s", command->name);
    buffer_printf(out, "' -l %s", option->name);
    if (option->short_name)
        buffer_printf(out, " -s %c", option->short_name);
    if (option->argument)
        buffer_printf(out, "%s",
                      has_argument_type(option, "FILE") || has_argument_type(option, "DIR") ? " -r -F"
                                                                                            : " -x");
    if (option->get_choice) {
        buffer_printf(out, " -a '");
        option_print_choices(option, " ", out);
        buffer_printf(out, "'");
    }
    buffer_printf(out, " -d '");
    print_short_help(option->help, out);
    buffer_printf(out, "'\n");
}

static void print_fish_script(sumac_buffer *out)
{
    const sumac_command_info *command;
    for (size_t i = 0; (command = cli_get_command(i)); i++) {
        buffer_printf(out, "complete -c sumac -n __fish_use_subcommand -f -a %s -d \"%s\"\n", command->name,
                      command->summary);
        if (accepts_file_operands(command))
            continue;
        buffer_printf(out, "complete -c sumac -n '__fish_seen_subcommand_from %s' -f -a '", command->name);
        print_operand_choices(command, out);
        buffer_printf(out, "'\n");
    }
    const sumac_option *option;
    for (size_t i = 0; (option = cli_get_option(i)); i++)
        print_fish_option(option, out);
}

bool completions_print_script(const char *shell, sumac_buffer *out)
{
    static const struct {
        const char *name;
        void (*print)(sumac_buffer *out);
    } shells[] = {{"bash", print_bash_script}, {"zsh", print_zsh_script}, {"fish", print_fish_script}};
    for (size_t i = 0; i < countof(shells); i++) {
        if (strcmp(shell, shells[i].name) == 0) {
            shells[i].print(out);
            return true;
        }
    }
    return false;
}
