/*
 * Reads seeded mutations of fuzz corpus files with the native and the portable kernels, and compares the
 * results.
 */
#include "tests/fuzz/transcript.h"
#include "tests/unit/random.h"
#include "worker/scan/type_inference.h"

#include <stdio.h>
#include <stdlib.h>

constexpr size_t ROUND_COUNT = 300;
constexpr size_t SAMPLE_BYTES = 4096;
constexpr int MAX_COPIES = 6;
constexpr int MAX_MUTATIONS = 8;

/* A stub: the real function needs GMP, and no kernel depends on its result. */
void infer_column_types(sumac_text records, const sumac_input_options *options, sumac_input_schema *schema,
                        sumac_arena *arena)
{
    (void)records, (void)options, (void)schema, (void)arena;
}

/* Repeats `sample` before mutating it, because some kernels reuse state cached from earlier lines. */
static void mutate_sample(sumac_text sample, uint64_t *seed, sumac_buffer *out)
{
    static const char special_bytes[] = "\"\"\\\n\r\t ,;:{}[]-?0a\x80\xc3\xed\xf4";
    out->len = 0;
    for (uint64_t copy_count = 1 + random_next_below(seed, MAX_COPIES); copy_count--;)
        buffer_append_text(out, sample);
    for (uint64_t mutation_count = random_next_below(seed, MAX_MUTATIONS); mutation_count--;) {
        buffer_reserve(out, 1);
        size_t offset = random_next_below(seed, out->len);
        if (mutation_count % 2)
            memmove(out->data + offset + 1, out->data + offset, out->len++ - offset);
        out->data[offset] = special_bytes[random_next_below(seed, sizeof special_bytes - 1)];
    }
}

static bool compare_kernels(sumac_text sample, const sumac_input_options *options)
{
    sumac_buffer input = {}, native = {}, portable = {};
    uint64_t seed = 1;
    size_t transcript_bytes = 0;
    bool are_equal = true;
    for (size_t round = 0; round < ROUND_COUNT && are_equal; round++) {
        mutate_sample(sample, &seed, &input);
        uint64_t partition_bytes = 1 + random_next_below(&seed, 2 * input.len);
        native.len = portable.len = 0;
        unsetenv("SUMAC_SIMD");
        write_transcript(buffer_get_text(&input), options, partition_bytes, &native);
        setenv("SUMAC_SIMD", "portable", 1);
        write_transcript(buffer_get_text(&input), options, partition_bytes, &portable);
        transcript_bytes += native.len;
        are_equal = text_equal(buffer_get_text(&native), buffer_get_text(&portable));
    }
    if (!are_equal)
        printf("native:%.*s\nportable:%.*s\n", (int)native.len, native.data, (int)portable.len,
               portable.data);
    buffer_free(&input);
    buffer_free(&native);
    buffer_free(&portable);
    return are_equal && transcript_bytes > ROUND_COUNT * sample.len / 2;
}

/*
 * The arguments are a format name and a file. The file's first line is the pattern, if the format takes one.
 */
int main(int argc, char **argv)
{
    static char pattern[SAMPLE_BYTES], sample[SAMPLE_BYTES];
    FILE *file = argc == 3 ? fopen(argv[2], "r") : nullptr;
    if (!file || !fgets(pattern, sizeof pattern, file))
        return EXIT_FAILURE;
    size_t len = fread(sample, 1, sizeof sample, file);
    fclose(file);
    pattern[strcspn(pattern, "\n")] = '\0';
    sumac_input_options options = {.pattern = pattern, .skips_bad_rows = true, .year = 2024};
    while (strcmp(input_format_get_name(options.format), argv[1]) != 0)
        if (++options.format == FORMAT_COUNT)
            return EXIT_FAILURE;
    return compare_kernels((sumac_text){sample, len}, &options) ? EXIT_SUCCESS : EXIT_FAILURE;
}
