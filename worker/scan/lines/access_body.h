/*
 * The access log kernel. It first finds all line ends in a segment, so that lines have no data dependency on
 * each other. It then parses three parts of each line: the prefix, the request and the response fields.
 */
#include "worker/scan/lines/access.h"
#include "worker/scan/lines/web_body.h"

constexpr size_t SEGMENT_BYTES = 4096;

/* Writes the offset of each line end, relative to `start`, to `ends`. Returns their count. */
static size_t find_line_ends(const char *start, size_t len, uint32_t *ends)
{
    uint32_t *out = ends, offset = 0;
    for (; len - offset > SIMD_BYTES; offset += SIMD_BYTES)
        out = bits_flatten(out, offset, simd_match_byte(simd_load(start + offset), '\n'), 1);
    out = bits_flatten(out, offset,
                       simd_match_byte(simd_load(start + offset), '\n') & bits_mask_below(len - offset), 1);
    return (size_t)(out - ends);
}

/* Parses the fields before the request. Returns its start, or NULL to fall back to the scalar parser. */
ALWAYS_INLINE const char *parse_prefix(sumac_text *const *columns, const char *start, const char *end,
                                       const sumac_batch *batch)
{
    simd_block block = simd_load(start);
    size_t open = bits_find_first(simd_match_byte(block, '['));
    const char *time = start + open + 1;
    if (UNLIKELY(open - 1 >= SIMD_BYTES - 1 || end - time <= ACCESS_TIME_LEN + 3 || time[-2] != ' ' ||
                 line_may_have_prefix(*start) || memcmp(time + ACCESS_TIME_LEN, ACCESS_TIME_SUFFIX, 3) != 0))
        return nullptr;

    size_t row = batch->count;
    uint64_t spaces = simd_match_byte(block, ' ') & bits_mask_below(open - 1);
    if (LIKELY(bits_count(spaces) == 2)) {
        if (columns[ACCESS_REMOTE_ADDR])
            columns[ACCESS_REMOTE_ADDR][row] = make_nullable_cell(start, bits_find_first(spaces));
        access_store_user(columns, text_from_range(start + bits_find_last(spaces) + 1, time - 2), batch);
        line_set_cell(columns[ACCESS_VHOST], row, TEXT_NULL);
    } else if (!access_parse_client(columns, text_from_range(start, time - 2), batch)) {
        return nullptr;
    }
    line_set_cell(columns[ACCESS_TIME], row, (sumac_text){time, ACCESS_TIME_LEN});
    return time + ACCESS_TIME_LEN + 3;
}

/* Parses the request line. Returns its closing quote, or NULL to fall back to the scalar parser. */
ALWAYS_INLINE const char *parse_request(sumac_text *const *columns, const char *start, const char *end,
                                        size_t row, bool should_split)
{
    simd_block block = simd_load(start);
    const char *cursor = start;
    uint64_t terminators = simd_match_either(block, '"', '\\');
    while (UNLIKELY(!terminators)) {
        cursor += SIMD_BYTES;
        if (cursor >= end)
            return nullptr;
        terminators = simd_match_either(simd_load(cursor), '"', '\\');
    }
    cursor += bits_find_first(terminators);
    if (UNLIKELY(cursor >= end || *cursor != '"'))
        return nullptr;
    if (columns[ACCESS_REQUEST])
        columns[ACCESS_REQUEST][row] = make_nullable_cell(start, (size_t)(cursor - start));
    if (should_split)
        web_store_request(&columns[ACCESS_METHOD], row, split_request_fast(block, start, cursor));
    return cursor;
}

/* Parses the fields that follow the request's closing `quote`, as in `" 200 512`. */
[[nodiscard]] ALWAYS_INLINE bool parse_response(sumac_text *const *columns, const char *quote,
                                                const char *end, const sumac_batch *batch)
{
    constexpr int STATUS_OFFSET = 2;
    constexpr size_t STATUS_LEN = 3;
    constexpr size_t BYTES_OFFSET = 6;
    constexpr int STATUS_BITS = 7 << STATUS_OFFSET;
    uint64_t digits = simd_match_range(simd_load(quote), '0', '9');
    size_t bytes_len = bits_find_first(~(digits >> BYTES_OFFSET));
    bytes_len += (bytes_len == 0) & (quote[BYTES_OFFSET] == '-');
    const char *rest = quote + BYTES_OFFSET + bytes_len;
    if (UNLIKELY((digits & STATUS_BITS) != STATUS_BITS || quote[1] != ' ' || quote[BYTES_OFFSET - 1] != ' ' ||
                 bytes_len == 0 || (*rest != ' ' && rest != end)))
        return false;
    line_set_cell(columns[ACCESS_STATUS], batch->count, (sumac_text){quote + STATUS_OFFSET, STATUS_LEN});
    if (columns[ACCESS_BYTES])
        columns[ACCESS_BYTES][batch->count] = make_nullable_cell(quote + BYTES_OFFSET, bytes_len);
    if (columns[ACCESS_REFERER] || columns[ACCESS_USER_AGENT])
        access_parse_headers(columns, text_from_range(rest, end), batch);
    return true;
}

[[nodiscard]] ALWAYS_INLINE bool parse_line_fast(sumac_text *const *columns, const char *start,
                                                 const char *end, bool should_split, const sumac_batch *batch)
{
    const char *request = parse_prefix(columns, start, end, batch);
    const char *quote = request ? parse_request(columns, request, end, batch->count, should_split) : nullptr;
    return quote && parse_response(columns, quote, end, batch);
}

bool SIMD_KERNEL(access_scan_lines)(sumac_line_scanner *scanner, sumac_window *window, sumac_batch *batch)
{
    sumac_text *const *columns = scanner->columns;
    bool should_split = web_is_request_projected(&columns[ACCESS_METHOD]);
    uint32_t ends[SEGMENT_BYTES + 68];
    for (const char *segment = window->cursor; segment < window->limit && batch->count < batch->capacity;) {
        size_t len = MIN(SEGMENT_BYTES, (size_t)(window->limit - segment));
        size_t count = find_line_ends(segment, len, ends);
        for (size_t i = 0; i < count && batch->count < batch->capacity; i++) {
            const char *start = window->cursor, *end = segment + ends[i];
            if (LIKELY(end > start &&
                       parse_line_fast(columns, start, end - (end[-1] == '\r'), should_split, batch))) {
                batch->starts[batch->count++] = start;
                batch->line_count++;
                window->cursor = end + 1;
            } else if (!line_scan_next(scanner, window, batch)) {
                return false;
            }
        }
        segment += len;
    }
    return true;
}
