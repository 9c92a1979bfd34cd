/* Targets for the JSON document converter, zstd frames, and the parsers of globs and paths. */
#include "common/io/glob.h"
#include "common/io/json_document.h"
#include "common/io/path_columns.h"
#include "common/io/zstd_frames.h"
#include "tests/fuzz/fuzz.h"

/* Converts `document` through windows of `step` bytes. Returns false if it is malformed or truncated. */
static bool convert_in_steps(sumac_text records_path, sumac_text document, size_t step, sumac_buffer *lines)
{
    sumac_decoder *decoder = decoder_new_json_document(records_path, 0);
    sumac_error err;
    bool ok = true;
    for (bool has_advanced = true; ok && has_advanced;) {
        sumac_text in = {document.data, MIN(document.len, step)};
        char *start = buffer_reserve(lines, step);
        sumac_output_window out = {start, start + step};
        ok = decoder->decode(decoder, &in, &out, &err);
        has_advanced = in.data > document.data || out.next > start;
        text_advance(&document, (size_t)(in.data - document.data));
        buffer_set_end(lines, out.next);
    }
    REQUIRE(!ok || !document.len);
    ok = ok && !decoder->is_mid_frame;
    decoder->close(decoder);
    return ok;
}

/* The input is a line with the records path, then the document. The block and bytewise paths must agree. */
void fuzz_json_document(const char *, sumac_text bytes)
{
    sumac_text records_path = fuzz_consume_until(&bytes, '\n');
    json_document_detect(bytes);
    sumac_buffer whole = {}, bytewise = {};
    REQUIRE(convert_in_steps(records_path, bytes, 4096, &whole) ==
            convert_in_steps(records_path, bytes, 1, &bytewise));
    REQUIRE(text_equal(buffer_get_text(&whole), buffer_get_text(&bytewise)));
    buffer_free(&whole);
    buffer_free(&bytewise);
}

void fuzz_glob(const char *, sumac_text bytes)
{
    sumac_arena arena = {};
    const char *pattern = arena_copy(&arena, bytes).data;
    sumac_glob_list alternatives = {};
    sumac_error err;
    if (glob_expand_braces(pattern, &alternatives, &arena, &err))
        REQUIRE(alternatives.count > 1 || strcmp(alternatives.items[0], pattern) == 0);
    sumac_path_columns columns = path_columns_parse(text_from_string(pattern), &arena);
    for (size_t i = 0; i < columns.count; i++)
        REQUIRE(path_columns_find(columns, columns.items[i].name) == &columns.items[i]);
    arena_free(&arena);
}

/* Measures the first frame, and decodes a range that starts at the first guessed frame after it. */
void fuzz_zstd_frames(const char *, sumac_text bytes)
{
    constexpr size_t MAX_READS = 64;
    sumac_source *source = source_from_memory(bytes);
    sumac_error err;
    uint64_t start;
    REQUIRE(zstd_measure_first_frame(source, &start, &err) && start <= bytes.len);
    REQUIRE(zstd_guess_frame_start(source, &start, UINT64_MAX, &err) && start <= bytes.len);
    sumac_decoder *decoder = decoder_new_zstd_range(start, start + 1, '\n');
    sumac_stream *stream = stream_from_decoder(source, start, decoder);
    char text[256];
    for (size_t i = 0, len = 1; i < MAX_READS && len && stream_read(stream, text, sizeof text, &len, &err);
         i++) {
        sumac_frame_start frame;
        if (zstd_range_find_frame(decoder, i * sizeof text, &frame))
            REQUIRE(frame.source_offset > start && frame.source_offset < bytes.len);
    }
    stream_close(&stream);
    source_close(&source);
}
