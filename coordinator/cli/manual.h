/* Generators for --help, the manual page and shell completions. */
#pragma once

#include "coordinator/cli/options.h"

void help_print_overview(sumac_buffer *out);
void help_print_command(const sumac_command_info *command, sumac_buffer *out);
void help_print_functions(sumac_buffer *out);
void man_print_page(sumac_buffer *out);
/* Appends the completion script for `shell`. Returns false if `shell` is not bash, zsh or fish. */
bool completions_print_script(const char *shell, sumac_buffer *out);

/* Text and formatters shared by --help and the manual page. */
extern const char help_summary[], help_inputs[], help_lists[], help_exit_status[];
/* Appends the option's syntax, such as "-o, --output FILE". */
void help_print_option_usage(const sumac_option *option, sumac_buffer *out);
/* Appends the option's help text and its allowed values. */
void help_print_option_text(const sumac_option *option, sumac_buffer *out);
void help_print_aggregate_names(sumac_buffer *out);
void help_print_function_names(sumac_buffer *out);
/* Return the first line (the description) and the second line (the command) of `example`. */
sumac_text example_get_description(const char *example);
const char *example_get_command(const char *example);
