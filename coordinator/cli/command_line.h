/*
 * Splits the command line into a command, operands and options, and validates them against the tables in
 * options.h.
 */
#pragma once

#include "coordinator/cli/options.h"

typedef struct {
    const sumac_command_info *command; /* NULL if no command was specified */
    sumac_string_list operands;
    const sumac_option **options;
    size_t option_count;
} sumac_command_line;

/*
 * Parses `argv` into `line` and stores each option's value in `arguments`. Allocates from
 * `arguments->command.arena`.
 */
[[nodiscard]] bool command_line_parse(int argc, char **argv, sumac_command_line *line,
                                      sumac_arguments *arguments, sumac_error *err);
/* Checks the `depends_on` and `excludes` constraints of every option in `line`. */
[[nodiscard]] bool command_line_check_constraints(const sumac_command_line *line, sumac_error *err);
bool command_line_has_option(const sumac_command_line *line, sumac_text name);
/*
 * Returns the command called `name`. If there is none, returns NULL and sets `err`, with a spelling
 * suggestion as its hint.
 */
[[nodiscard]] const sumac_command_info *cli_find_command(const char *name, sumac_error *err);
