/* Generates the manual page in roff. */
#include "coordinator/cli/manual.h"

/*
 * Appends `text` as one line, with roff's special characters escaped so that commands can be pasted from the
 * page.
 */
static void print_escaped_line(sumac_text text, sumac_buffer *out)
{
    static const char special_chars[] = "\\-'`^~\"";
    static const char *const escapes[] = {"\\e", "\\-", "\\(aq", "\\(ga", "\\(ha", "\\(ti", "\\(dq"};
    if (text.len && text.data[0] == '.')
        buffer_printf(out, "\\&");
    for (size_t i = 0; i < text.len; i++) {
        const char *match = strchr(special_chars, text.data[i]);
        buffer_append_text(out, match ? text_from_string(escapes[match - special_chars])
                                      : (sumac_text){text.data + i, 1});
    }
    buffer_append_byte(out, '\n');
}

/* Appends the roff `request` and the escaped contents of `line`, then clears `line`. */
static void flush_line(const char *request, sumac_buffer *line, sumac_buffer *out)
{
    buffer_printf(out, "%s", request);
    print_escaped_line(buffer_get_text(line), out);
    line->len = 0;
}

static void print_text(const char *request, const char *text, sumac_buffer *out)
{
    buffer_printf(out, "%s", request);
    print_escaped_line(text_from_string(text), out);
}

static void print_options(sumac_help_section section, unsigned command_mask, sumac_buffer *line,
                          sumac_buffer *out)
{
    const sumac_option *option;
    for (size_t i = 0; (option = cli_get_option(i)); i++) {
        if (option->section != section || !(option->command_mask & command_mask))
            continue;
        help_print_option_usage(option, line);
        flush_line(".TP\n.B ", line, out);
        help_print_option_text(option, line);
        flush_line("", line, out);
    }
}

static void print_command(const sumac_command_info *command, sumac_buffer *line, sumac_buffer *out)
{
    buffer_printf(line, "sumac %s%s%s", command->name, *command->operands ? " " : "", command->operands);
    flush_line(".SS ", line, out);
    print_text("", command->description, out);
    print_options(SECTION_QUERY, command->mask, line, out);
    for (size_t i = 0; i < countof(command->examples) && command->examples[i]; i++) {
        buffer_printf(line, "%.*s", TEXT_ARG(example_get_description(command->examples[i])));
        flush_line(".PP\n", line, out);
        print_text(".RS\n", example_get_command(command->examples[i]), out);
        buffer_printf(out, ".RE\n");
    }
}

void man_print_page(sumac_buffer *out)
{
    sumac_buffer line = {};
    buffer_printf(out, ".TH SUMAC 1 \"\" \"sumac " SUMAC_VERSION "\" \"User Commands\"\n.nh\n.ad l\n");
    print_text(".SH NAME\nsumac \\- ", help_summary, out);
    buffer_printf(out, ".SH SYNOPSIS\n.B sumac\n.I COMMAND\n.RI [ INPUT ...]\n.RI [ OPTION ...]\n");
    print_text(
        ".SH DESCRIPTION\n",
        "Every job is one pipeline: read, unpivot, where, aggregate, having, pivot, order, limit, write. Its "
        "result depends only on the input and the query. Results go to stdout, and diagnostics to stderr.",
        out);
    print_text(".PP\n", help_inputs, out);
    print_text(".PP\n", help_lists, out);
    buffer_printf(out, ".SH COMMANDS\n");
    const sumac_command_info *command;
    for (size_t i = 0; (command = cli_get_command(i)); i++)
        print_command(command, &line, out);
    buffer_printf(out, ".SH OPTIONS\n");
    for (sumac_help_section section = SECTION_INPUT; section < SECTION_COUNT; section++) {
        print_text(".SS ", cli_get_section_title(section), out);
        print_options(section, FOR_JOBS, &line, out);
    }
    help_print_aggregate_names(&line);
    flush_line(".SH FUNCTIONS\n.SS Aggregates\n", &line, out);
    help_print_function_names(&line);
    flush_line(".SS Others\n", &line, out);
    print_text(".SH ENVIRONMENT\n.TP\n.B SAFETY_MAX_PIVOT_COLUMNS\n", "The default of --max-pivot-columns.",
               out);
    print_text(".TP\n.B TMPDIR\n", "The default of --temp-dir.", out);
    print_text(".TP\n.B NO_COLOR\n", "Turns colour off.", out);
    print_text(".TP\n.B AWS_*\n", "The standard credentials, region and endpoint, for s3:// paths.", out);
    print_text(".SH EXIT STATUS\n", help_exit_status, out);
    buffer_free(&line);
}
