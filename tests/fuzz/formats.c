/*
 * The fuzz input is a line of options followed by the data. Reading the data whole and in partitions must
 * produce the same records.
 */
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/transcript.h"

#include <stdio.h>

static void compare_whole_and_split(sumac_text input, const sumac_input_options *options)
{
    sumac_buffer whole = {}, split = {};
    write_transcript(input, options, UINT64_MAX, &whole);
    write_transcript(input, options, input.len / (2 + input.len % 5) + 1, &split);
    bool are_equal = text_equal(buffer_get_text(&whole), buffer_get_text(&split));
    if (!are_equal)
        fprintf(stderr, "whole:%.*s\nsplit:%.*s\n", (int)whole.len, whole.data, (int)split.len, split.data);
    REQUIRE(are_equal);
    buffer_free(&whole);
    buffer_free(&split);
}

/* For formats that take a pattern, the options line starts with the pattern. */
void fuzz_format(const char *variant, sumac_text bytes)
{
    sumac_arena arena = {};
    sumac_text options_line = fuzz_consume_until(&bytes, '\n');
    const char *format_option = strcmp(variant, "detect") == 0 ? ""
                                : strcmp(variant, "regex") == 0 || strcmp(variant, "log-format") == 0
                                    ? arena_printf(&arena, "--%s\t", variant).data
                                    : arena_printf(&arena, "--from\t%s\t", variant).data;
    sumac_command command = {};
    if (fuzz_parse_command(
            arena_printf(&arena, "group\t%s%.*s", format_option, (int)options_line.len, options_line.data),
            &command, &arena))
        compare_whole_and_split(bytes, &command.input);
    command_free(&command);
    arena_free(&arena);
}
