/* One libFuzzer executable contains every target. SUMAC_FUZZ selects the target to run. */
#include "tests/fuzz/fuzz.h"

#include "coordinator/output/report.h"

#include <stdio.h>
#include <stdlib.h>

static const struct {
    const char *name;
    fuzz_target_fn *run;
} targets[] = {
    {"cri", fuzz_format},
    {"docker", fuzz_format},
    {"haproxy", fuzz_format},
    {"s3", fuzz_format},
    {"vpc", fuzz_format},
    {"nlb", fuzz_format},
    {"envoy", fuzz_format},
    {"ingress-nginx", fuzz_format},
    {"nginx-error", fuzz_format},
    {"pgcsv", fuzz_format},
    {"json-text", fuzz_json_text},
    {"ip", fuzz_ip},
    {"csv", fuzz_format},
    {"json-document", fuzz_json_document},
    {"glob", fuzz_glob},
    {"zstd-frames", fuzz_zstd_frames},
    {"jsonl", fuzz_format},
    {"access", fuzz_format},
    {"log-format", fuzz_format},
    {"logfmt", fuzz_format},
    {"syslog", fuzz_format},
    {"w3c", fuzz_format},
    {"alb", fuzz_format},
    {"regex", fuzz_format},
    {"detect", fuzz_format},
    {"sql", fuzz_sql},
    {"subcommand", fuzz_subcommand},
    {"number", fuzz_number},
    {"time", fuzz_time},
    {"plan", fuzz_plan},
    {"frames", fuzz_frames},
    {"merge", fuzz_merge},
    {"cache", fuzz_cache_entry},
    {"message", fuzz_message},
    {"aws", fuzz_aws},
    {"tunnel", fuzz_tunnel},
    {"parquet", fuzz_parquet},
    {"xlsx", fuzz_xlsx},
};

static size_t target_index;

int LLVMFuzzerInitialize(int *argc, char ***argv) // NOLINT: libFuzzer chose the signature
{
    (void)argc, (void)argv;
    const char *name = getenv("SUMAC_FUZZ");
    REQUIRE(name);
    while (strcmp(targets[target_index].name, name) != 0)
        REQUIRE(++target_index < countof(targets));
    report_set_quiet(true);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) // NOLINT: libFuzzer chose the name
{
    char *padded = calloc(size + SUMAC_PADDING, 1);
    REQUIRE(padded);
    memcpy(padded, data, size);
    targets[target_index].run(targets[target_index].name, (sumac_text){padded, size});
    free(padded);
    return 0;
}

void fuzz_report_failure(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: assertion failed: %s\n", file, line, condition);
    abort();
}

sumac_text fuzz_consume_until(sumac_text *bytes, char delimiter)
{
    const char *match = memchr(bytes->data, delimiter, bytes->len), *end = bytes->data + bytes->len;
    sumac_text prefix = text_from_range(bytes->data, match ? match : end);
    *bytes = text_from_range(match ? match + 1 : end, end);
    return prefix;
}

bool fuzz_parse_command(sumac_text arguments, sumac_command *command, sumac_arena *arena)
{
    char **argv = nullptr;
    size_t count = 0;
    *ARENA_PUSH(arena, argv, count) = "sumac";
    while (arguments.len) {
        char *argument = (char *)arena_copy(arena, fuzz_consume_until(&arguments, '\t')).data;
        *ARENA_PUSH(arena, argv, count) = argument;
    }
    *ARENA_PUSH(arena, argv, count) = nullptr;
    sumac_error err = {};
    bool is_parsed = command_parse((int)count - 1, argv, command, &err);
    REQUIRE(is_parsed || (err.code != SUMAC_OK && err.message[0]));
    return is_parsed && command->kind == COMMAND_JOB;
}
