#include "common/agg/function.h"
#include "coordinator/cli/manual.h"

constexpr size_t LINE_WIDTH = 80;
constexpr int COMMAND_COLUMN = 15;
constexpr int OPTION_COLUMN = 26;

const char help_summary[] = "group, roll up and pivot logs and CSV files, on one machine or many";
const char help_inputs[] =
    "An INPUT is a file, a directory, a glob in quotes, s3://bucket/prefix*, or - for stdin, which is the "
    "default. "
    "CSV, TSV, JSON Lines, access logs, logfmt and syslog are detected, and so are gzip and zstd.";
const char help_lists[] =
    "Lists are comma-separated and may be repeated. An item that is exactly a column's name needs no "
    "quotes. Inside an expression, \"Two words\" is a column and 'text' is a string.";
const char help_exit_status[] = "0 success, 1 invalid data or a failed run, 2 invalid command or query, 3 "
                                "limit exceeded, 130 interrupted.";

/*
 * Appends `text`, word-wrapped, and a newline. The output must be at column `indent`, and continuation lines
 * are indented to it.
 */
static void print_wrapped(sumac_text text, size_t indent, sumac_buffer *out)
{
    size_t text_width = LINE_WIDTH - indent;
    while (text.len > text_width) {
        const char *space = memrchr(text.data, ' ', text_width + 1);
        if (!space)
            break;
        buffer_printf(out, "%.*s\n%*s", (int)(space - text.data), text.data, (int)indent, "");
        text = text_from_range(space + 1, text.data + text.len);
    }
    buffer_printf(out, "%.*s\n", (int)text.len, text.data);
}

static void print_paragraph(const char *text, sumac_buffer *out)
{
    buffer_append_byte(out, '\n');
    print_wrapped(text_from_string(text), 0, out);
}

void help_print_option_usage(const sumac_option *option, sumac_buffer *out)
{
    if (option->short_name)
        buffer_printf(out, "-%c, ", option->short_name);
    buffer_printf(out, "--%s", option->name);
    if (option->argument)
        buffer_printf(out, " %s", option->argument);
}

void help_print_option_text(const sumac_option *option, sumac_buffer *out)
{
    buffer_printf(out, "%s%s", option->help, option->get_choice ? ": " : "");
    if (option->get_choice)
        option_print_choices(option, " | ", out);
}

static void print_option(const sumac_option *option, sumac_buffer *out)
{
    size_t line_start = out->len;
    buffer_printf(out, "  ");
    help_print_option_usage(option, out);
    buffer_printf(out, "%*s", (int)(OPTION_COLUMN - MIN(out->len - line_start, OPTION_COLUMN - 1)), "");
    sumac_buffer text = {};
    help_print_option_text(option, &text);
    print_wrapped(buffer_get_text(&text), OPTION_COLUMN, out);
    buffer_free(&text);
}

static void print_options(unsigned command_mask, sumac_buffer *out)
{
    sumac_help_section section = SECTION_COUNT;
    const sumac_option *option;
    for (size_t i = 0; (option = cli_get_option(i)); i++) {
        if (!(option->command_mask & command_mask))
            continue;
        if (option->section != section)
            buffer_printf(out, "\n%s options:\n", cli_get_section_title((sumac_help_section)option->section));
        section = (sumac_help_section)option->section;
        print_option(option, out);
    }
}

const char *example_get_command(const char *example)
{
    return strchr(example, '\n') + 1;
}

sumac_text example_get_description(const char *example)
{
    return text_from_range(example, example_get_command(example) - 1);
}

static void print_example(const char *example, sumac_buffer *out)
{
    buffer_printf(out, "  # %.*s\n  %s\n", TEXT_ARG(example_get_description(example)),
                  example_get_command(example));
}

void help_print_overview(sumac_buffer *out)
{
    buffer_printf(out, "sumac: %s\n\nUsage: sumac COMMAND [INPUT...] [OPTION...]\n\nCommands:\n",
                  help_summary);
    const sumac_command_info *command;
    for (size_t i = 0; (command = cli_get_command(i)); i++)
        buffer_printf(out, "  %-*s%s\n", COMMAND_COLUMN - 2, command->name, command->summary);
    buffer_printf(out, "\nExamples:\n");
    for (size_t i = 0; (command = cli_get_command(i)); i++)
        if (command->mask & FOR_JOBS)
            print_example(command->examples[0], out);
    print_paragraph(help_inputs, out);
    print_options(FOR_TOOLS, out);
    print_paragraph("`sumac COMMAND --help` lists a command's options.", out);
}

void help_print_command(const sumac_command_info *command, sumac_buffer *out)
{
    buffer_printf(out, "Usage: sumac %s%s%s%s\n", command->name, *command->operands ? " " : "",
                  command->operands, command->mask & FOR_JOBS ? " [OPTION...]" : "");
    print_paragraph(command->description, out);
    buffer_printf(out, "\nExamples:\n");
    for (size_t i = 0; i < countof(command->examples) && command->examples[i]; i++)
        print_example(command->examples[i], out);
    if (command->mask & FOR_NON_SQL_JOBS) {
        print_paragraph(help_inputs, out);
        print_paragraph(help_lists, out);
    }
    if (command->mask & FOR_JOBS) {
        print_options(command->mask, out);
        buffer_printf(out, "\nExit status:\n  ");
        print_wrapped(text_from_string(help_exit_status), 2, out);
    }
}

void help_print_aggregate_names(sumac_buffer *out)
{
    const sumac_agg_function *function;
    for (size_t i = 0, listed_count = 0; (function = agg_get_function(i)); i++)
        if (!(function->flags & AGG_INTERNAL))
            buffer_printf(out, "%s%s", listed_count++ ? ", " : "", function->name);
}

void help_print_function_names(sumac_buffer *out)
{
    const char *name;
    for (size_t i = 0; (name = expr_get_function_name(i)); i++)
        buffer_printf(out, "%s%s", i ? ", " : "", name);
}

static void print_names(const char *title, void (*list_names)(sumac_buffer *), sumac_buffer *out)
{
    sumac_buffer names = {};
    list_names(&names);
    buffer_printf(out, "%s:\n  ", title);
    print_wrapped(buffer_get_text(&names), 2, out);
    buffer_free(&names);
}

void help_print_functions(sumac_buffer *out)
{
    print_names("Aggregates", help_print_aggregate_names, out);
    print_names("\nFunctions", help_print_function_names, out);
}
