/* Fuzzes queries end to end, from the query text to the output bytes. */
#include "tests/fuzz/fuzz.h"

static void run_with_prefix(const char *prefix, sumac_text arguments)
{
    sumac_buffer command_line = {};
    buffer_printf(&command_line, "%s%.*s", prefix, (int)arguments.len, arguments.data);
    fuzz_run_job(buffer_get_text(&command_line), (fuzz_mutations){});
    buffer_free(&command_line);
}

void fuzz_sql(const char *variant, sumac_text bytes)
{
    (void)variant;
    run_with_prefix("sql\t--skip-bad\t--\t", bytes);
}

/* Runs only query subcommands, because the others would read and print files. */
void fuzz_subcommand(const char *variant, sumac_text bytes)
{
    (void)variant;
    static const char *const subcommands[] = {"group\t", "pivot\t", "unpivot\t", "profile\t"};
    for (size_t i = 0; i < countof(subcommands); i++)
        if (text_starts_with(bytes, text_from_string(subcommands[i])))
            run_with_prefix("", bytes);
}
