#include "common/io/stream.h"
#include "common/base/buffer.h"

#include <criterion/criterion.h>
#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>
#include <unistd.h>
#include <zstd.h>

TestSuite(stream, .timeout = 60);

static void append_gzip(sumac_text text, sumac_buffer *out)
{
    struct isal_zstream state;
    isal_deflate_stateless_init(&state);
    state.gzip_flag = IGZIP_GZIP;
    state.next_in = (uint8_t *)text.data;
    state.avail_in = text.len;
    state.avail_out = 2 * text.len + 1000;
    state.next_out = (uint8_t *)buffer_reserve(out, state.avail_out);
    cr_assert_eq(isal_deflate_stateless(&state), COMP_OK);
    out->len += state.total_out;
}

static void append_zstd(sumac_text text, sumac_buffer *out)
{
    size_t capacity = ZSTD_compressBound(text.len);
    char *dest = buffer_reserve(out, capacity);
    out->len += ZSTD_compress(dest, capacity, text.data, text.len, 1);
}

static void (*const compressors[])(sumac_text, sumac_buffer *) = {append_gzip, append_zstd};

/* Returns true if `expected` equals the decoded text of `raw` or, if decoding fails, the error message. */
static bool matches_stream_output(sumac_text raw, const char *encoding, size_t read_size, sumac_text expected)
{
    sumac_source *source = source_from_memory(raw);
    sumac_stream *stream = stream_from_source(source, encoding, nullptr);
    sumac_buffer text = {};
    sumac_error err;
    bool ok = true;
    for (size_t bytes_read = read_size; ok && bytes_read == read_size; text.len += bytes_read)
        ok = stream_read(stream, buffer_reserve(&text, read_size), read_size, &bytes_read, &err);
    bool is_expected =
        ok ? text_equal(buffer_get_text(&text), expected) && stream_get_consumed_bytes(stream) == raw.len
           : text_equal(text_from_string(err.message), expected);
    stream_close(&stream);
    source_close(&source);
    buffer_free(&text);
    return is_expected;
}

Test(stream, reads_all_members_with_any_read_size_and_ignores_zero_padding)
{
    sumac_buffer text = {};
    for (unsigned i = 0; i < 40000; i++)
        buffer_printf(&text, "%u\n", i * 2654435761u);
    for (size_t i = 0; i < countof(compressors); i++) {
        sumac_buffer raw = {};
        compressors[i]((sumac_text){text.data, 5}, &raw);
        compressors[i](TEXT(""), &raw);
        compressors[i]((sumac_text){text.data + 5, text.len - 5}, &raw);
        buffer_append(&raw, (char[700]){}, 700);
        for (size_t read_size = 1; read_size < MIB; read_size *= 11)
            cr_expect(
                matches_stream_output(buffer_get_text(&raw), nullptr, read_size, buffer_get_text(&text)),
                "codec %zu, read_size %zu", i, read_size);
        buffer_free(&raw);
    }
    buffer_free(&text);
}

constexpr int GZIP_HEADER_CRC = 2;
constexpr int GZIP_EXTRA = 4;
constexpr int GZIP_NAME = 8;
constexpr int GZIP_COMMENT = 16;
constexpr size_t GZIP_FIXED_BYTES = 10;

static void append_gzip_with_fields(sumac_text text, unsigned flags, sumac_buffer *out)
{
    sumac_buffer base_member = {};
    append_gzip(text, &base_member);
    base_member.data[3] = (char)flags;
    size_t start = out->len;
    buffer_append(out, base_member.data, GZIP_FIXED_BYTES);
    if (flags & GZIP_EXTRA)
        buffer_append_text(out, TEXT("\6\0BC\2\0\xff\xff"));
    if (flags & GZIP_NAME)
        buffer_append_text(out, TEXT("trees.csv\0"));
    if (flags & GZIP_COMMENT)
        buffer_append_text(out, TEXT("a survey\0"));
    uint32_t crc = crc32_gzip_refl(0, (uint8_t *)out->data + start, out->len - start);
    buffer_append(out, &crc, flags & GZIP_HEADER_CRC ? 2 : 0);
    buffer_append(out, base_member.data + GZIP_FIXED_BYTES, base_member.len - GZIP_FIXED_BYTES);
    buffer_free(&base_member);
}

/*
 * bgzip writes an extra field in every member, and each member of concatenated files has its own name field.
 */
Test(stream, gzip_optional_fields_can_span_read_boundaries)
{
    for (unsigned flags = 0; flags < 2 * GZIP_COMMENT; flags += GZIP_HEADER_CRC) {
        for (size_t padding = 0; padding < 80; padding++) {
            sumac_buffer raw = {}, text = {};
            append_gzip(TEXT(""), &raw);
            buffer_append(&raw, (char[80]){}, padding);
            while (raw.len < 5 * KIB) {
                append_gzip_with_fields(TEXT("ash\n"), flags, &raw);
                buffer_append_text(&text, TEXT("ash\n"));
            }
            cr_assert(matches_stream_output(buffer_get_text(&raw), nullptr, 64, buffer_get_text(&text)),
                      "flags %u, padding %zu", flags, padding);
            buffer_free(&raw);
            buffer_free(&text);
        }
    }
}

Test(stream, truncated_member_is_an_error)
{
    const sumac_text messages[] = {TEXT("the gzip data is truncated"), TEXT("the zstd data is truncated")};
    for (size_t i = 0; i < countof(compressors); i++) {
        sumac_buffer raw = {};
        compressors[i](TEXT("k,v\nash,1\n"), &raw);
        size_t first_member_len = raw.len;
        compressors[i](TEXT("yew,2\nyew,2\nyew,2\n"), &raw);
        for (size_t len = 4; len < raw.len; len++)
            cr_expect(len == first_member_len ||
                          matches_stream_output((sumac_text){raw.data, len}, nullptr, 64, messages[i]),
                      "codec %zu, %zu bytes", i, len);
        buffer_free(&raw);
    }
}

Test(stream, corrupt_gzip_is_an_error)
{
    sumac_buffer raw = {};
    append_gzip(TEXT("k,v\n"), &raw);
    buffer_append_text(&raw, TEXT("more"));
    cr_expect(matches_stream_output(buffer_get_text(&raw), nullptr, 64,
                                    TEXT("there is trailing data after the last gzip member")));
    raw.data[raw.len - 10] ^= 1;
    cr_expect(matches_stream_output(buffer_get_text(&raw), nullptr, 64,
                                    TEXT("the gzip data is damaged: wrong checksum")));
    buffer_free(&raw);
}

Test(stream, decodes_utf16_zstd_after_skippable_frame)
{
    sumac_buffer raw = {};
    buffer_append_text(&raw, TEXT("\x53\x2a\x4d\x18\2\0\0\0xy"));
    append_zstd(TEXT("\xfe\xff\0k\x20"), &raw);
    append_zstd(TEXT("\xac"), &raw);
    cr_expect(matches_stream_output(buffer_get_text(&raw), nullptr, 1, TEXT("\xef\xbb\xbfk€")));
    buffer_free(&raw);
}

Test(stream, byte_order_mark_overrides_encoding_option)
{
    cr_expect(matches_stream_output(TEXT("\x80"), "CP1252", 2, TEXT("€")));
    cr_expect(matches_stream_output(TEXT("\xef\xbb\xbf€"), "CP1252", 2, TEXT("\xef\xbb\xbf€")));
    cr_expect(matches_stream_output(TEXT("ab\x81"), "CP1252", 64, TEXT("byte 3 is not valid CP1252")));
    cr_expect(matches_stream_output(TEXT("\xff\xfek"), nullptr, 64, TEXT("the UTF-16LE data is truncated")));
    cr_expect(matches_stream_output(TEXT("k"), "runes", 64, TEXT("unknown encoding \"runes\"")));
}

Test(stream, blocked_pipe_read_can_be_cancelled)
{
    int data_pipe[2], cancel_pipe[2];
    cr_assert(pipe(data_pipe) == 0 && pipe(cancel_pipe) == 0 && write(cancel_pipe[1], "", 1) == 1);
    sumac_stream *stream = stream_from_pipe(data_pipe[0], cancel_pipe[0], nullptr);
    char bytes[8];
    size_t bytes_read;
    sumac_error err;
    cr_assert_not(stream_read(stream, bytes, sizeof bytes, &bytes_read, &err));
    cr_assert_eq(err.code, SUMAC_EINTERRUPTED);
    stream_close(&stream);
}
