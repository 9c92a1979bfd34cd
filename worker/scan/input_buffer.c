#include "worker/scan/input_buffer.h"

#include "common/io/json_document.h"
#include "common/io/lines.h"

constexpr size_t DEFAULT_READ_BYTES = 128 * KIB;
/* Bytes read past `range_end`, which usually complete the last record of the range. */
constexpr size_t OVERREAD_BYTES = 4 * KIB;

static uint64_t get_input_offset(const sumac_input_buffer *input, const char *position)
{
    return input->offset + (size_t)(position - input->bytes.data);
}

static size_t count_unread_bytes(const sumac_input_buffer *input)
{
    return input->bytes.len - (size_t)(input->window.cursor - input->bytes.data);
}

uint64_t input_buffer_get_position(const sumac_input_buffer *input)
{
    return get_input_offset(input, input->window.cursor) -
           (input->has_added_line_end && !count_unread_bytes(input));
}

bool input_buffer_is_full(const sumac_input_buffer *input)
{
    return count_unread_bytes(input) >= RECORD_MAX_BYTES;
}

bool input_buffer_should_refill(const sumac_input_buffer *input, size_t expected_bytes)
{
    return count_unread_bytes(input) <= MIN(expected_bytes, DEFAULT_READ_BYTES / 2) &&
           get_input_offset(input, input->window.end) < input->range_end;
}

bool input_buffer_is_exhausted(const sumac_input_buffer *input)
{
    return get_input_offset(input, input->window.cursor) >= input->range_end ||
           (input->window.is_last && !count_unread_bytes(input));
}

/* Moves the unread bytes to the front of the buffer, and shrinks a buffer that a long record enlarged. */
static void compact_buffer(sumac_input_buffer *input)
{
    sumac_text unread = {input->window.cursor, count_unread_bytes(input)};
    /* The NULs before a line may exceed the record size limit. */
    text_advance(&unread, text_count_leading_nuls(unread));
    input->offset = get_input_offset(input, unread.data);
    if (input->bytes.capacity > 4 * DEFAULT_READ_BYTES && unread.len < DEFAULT_READ_BYTES) {
        sumac_buffer smaller = {};
        buffer_append_text(&smaller, unread);
        buffer_free(&input->bytes);
        input->bytes = smaller;
    } else {
        memmove(input->bytes.data, unread.data, unread.len);
        input->bytes.len = unread.len;
    }
}

/* Returns the size of the next read. Doubling the buffered bytes keeps long records linear in time. */
static size_t compute_read_size(const sumac_input_buffer *input)
{
    size_t buffered_bytes = input->bytes.len;
    uint64_t read_offset = input->offset + buffered_bytes;
    size_t len = MIN(MAX(DEFAULT_READ_BYTES, 2 * buffered_bytes), RECORD_MAX_BYTES) - buffered_bytes;
    uint64_t range_remaining = input->range_end > read_offset ? input->range_end - read_offset : 0;
    if (range_remaining < len)
        len = MIN(len, range_remaining + MAX(OVERREAD_BYTES, buffered_bytes));
    if (!input->stream)
        len = MIN(len, input->source->size - MIN(read_offset, input->source->size) + 1);
    return len;
}

[[nodiscard]] static bool read_next_block(sumac_input_buffer *input, sumac_error *err)
{
    size_t len = compute_read_size(input), bytes_read;
    char *dest = buffer_reserve(&input->bytes, len);
    uint64_t read_offset = input->offset + input->bytes.len;
    if (input->stream ? !stream_read(input->stream, dest, len, &bytes_read, err)
                      : !source_read_up_to(input->source, read_offset, dest, len, &bytes_read, err))
        return false;
    input->bytes.len += bytes_read;
    input->window.is_last = bytes_read < len;
    if (!input->stream && read_offset + bytes_read >= input->source->size) {
        input->bytes.len = input->source->size - MIN(input->offset, input->source->size);
        input->window.is_last = true;
    }
    return true;
}

static void set_window_end(sumac_input_buffer *input, const char *end)
{
    sumac_window *window = &input->window;
    window->limit = window->end = end;
    if (input->range_end <= input->offset)
        window->limit = input->bytes.data;
    else if (input->range_end < get_input_offset(input, end))
        window->limit =
            line_find_next(input->bytes.data + (input->range_end - input->offset) - 1, input->line_end);
    if (input->range_end > input->offset && input->range_end <= get_input_offset(input, end))
        input->limit_offset = get_input_offset(input, window->limit);
}

void input_buffer_extend_range(sumac_input_buffer *input, uint64_t slice_end)
{
    uint64_t offset = get_input_offset(input, input->window.cursor);
    input->range_end = offset + MAX(offset - MIN(offset, slice_end), 1);
    set_window_end(input, input->window.end);
}

uint64_t input_buffer_update_frames(sumac_input_buffer *input)
{
    uint64_t offset = get_input_offset(input, input->window.cursor);
    if (input->window.is_last && !count_unread_bytes(input))
        return input->source->size;
    if (offset >= input->range_end && offset == input->limit_offset)
        return input->end_frame.source_offset;
    if (input->range_end == UINT64_MAX || offset >= input->range_end) {
        bool has_frame = zstd_range_find_frame(input->frames, offset, &input->end_frame);
        input->range_end = has_frame ? input->end_frame.decoded_offset + 1 : UINT64_MAX;
        input->limit_offset = 0;
        set_window_end(input, input->window.end);
    }
    return stream_get_consumed_bytes(input->stream);
}

static void update_window(sumac_input_buffer *input)
{
    sumac_buffer *bytes = &input->bytes;
    if (input->window.is_last && bytes->len && bytes->data[bytes->len - 1] != input->line_end) {
        buffer_append_byte(bytes, input->line_end);
        input->has_added_line_end = true;
    }
    memset(bytes->data + bytes->len, 0, SUMAC_PADDING);
    sumac_text lines = lines_get_complete_prefix(buffer_get_text(bytes), input->line_end);
    input->window.cursor = bytes->data;
    set_window_end(input,
                   lines.data +
                       (input->schema ? footer_find_start(input->schema, input->options, lines) : lines.len));
    if (input->frames)
        input_buffer_update_frames(input);
}

bool input_buffer_is_at_footer(const sumac_input_buffer *input)
{
    return input->window.is_last && input->window.cursor == input->window.end &&
           !input_buffer_is_exhausted(input);
}

bool input_buffer_skip_footer(sumac_input_buffer *input, sumac_error *err)
{
    sumac_text rest = {input->window.cursor, count_unread_bytes(input)};
    if (!input->footer.is_done) {
        if (!input->footer_check)
            input->footer_check =
                footer_check_new(input->schema, input->options, rest,
                                 (sumac_footer_source){.source = input->source, .is_complete = true});
        if (!footer_check_advance(input->footer_check, &input->footer, err))
            return false;
        set_window_end(input, rest.data + input->footer.data_len);
        return true;
    }
    input->window.cursor = input->window.limit = input->window.end = rest.data + rest.len;
    return true;
}

bool input_buffer_fill(sumac_input_buffer *input, sumac_error *err)
{
    if (input->window.is_last || input_buffer_is_full(input))
        return true;
    compact_buffer(input);
    bool ok = read_next_block(input, err);
    update_window(input);
    return ok;
}

[[nodiscard]] static bool skip_decoded_bytes(sumac_input_buffer *input, sumac_error *err)
{
    for (uint64_t remaining = input->offset; remaining;) {
        size_t len = MIN(remaining, DEFAULT_READ_BYTES), bytes_read;
        if (!stream_read(input->stream, buffer_reserve(&input->bytes, len), len, &bytes_read, err))
            return false;
        remaining = bytes_read < len ? 0 : remaining - bytes_read;
    }
    return true;
}

static void reset_input(sumac_input_buffer *input, const sumac_slice *slice, uint64_t offset,
                        const sumac_input_options *options)
{
    stream_close(&input->stream);
    footer_check_destroy(&input->footer_check);
    *input = (sumac_input_buffer){
        .source = slice->source,
        .bytes = {.data = input->bytes.data, .capacity = input->bytes.capacity},
        .offset = offset,
        .range_end = slice->end,
        .line_end = slice->schema->line_end,
        .schema = slice->is_block ? nullptr : slice->schema, /* the splitter removes a stream's footer */
        .options = options,
    };
}

bool input_buffer_open_frames(sumac_input_buffer *input, const sumac_slice *slice, uint64_t frame_offset,
                              const sumac_input_options *options, sumac_error *err)
{
    reset_input(input, slice, frame_offset ? 0 : slice->schema->data_offset, options);
    input->range_end = UINT64_MAX;
    input->frames = decoder_new_zstd_range(frame_offset, slice->end, input->line_end);
    input->stream = stream_from_decoder(slice->source, frame_offset, input->frames);
    bool ok = skip_decoded_bytes(input, err);
    buffer_reserve(&input->bytes, 0);
    update_window(input);
    return ok;
}

bool input_buffer_open(sumac_input_buffer *input, const sumac_slice *slice, uint64_t offset,
                       const sumac_input_options *options, sumac_error *err)
{
    reset_input(input, slice, offset, options);
    if (slice->schema->is_decoded && !slice->is_block)
        input->stream = stream_from_source(slice->source, options->encoding, options->sheet_name);
    bool ok = !input->stream || (json_document_attach(input->stream, slice->schema, options, TEXT(""), err) &&
                                 skip_decoded_bytes(input, err));
    buffer_reserve(&input->bytes, 0);
    update_window(input);
    return ok;
}

bool input_buffer_seek_line(sumac_input_buffer *input, uint64_t offset, sumac_error *err)
{
    for (uint64_t max_offset = offset + RECORD_MAX_BYTES;;) {
        if (!input_buffer_fill(input, err))
            return false;
        sumac_window *window = &input->window;
        uint64_t search_offset = MAX(offset - 1, input->offset);
        if (search_offset < get_input_offset(input, window->end)) {
            window->cursor =
                line_find_next(input->bytes.data + (search_offset - input->offset), input->line_end);
            return true;
        }
        window->cursor = window->limit = window->end = input->bytes.data + input->bytes.len;
        if (window->is_last || input_buffer_get_position(input) > max_offset)
            return true;
    }
}

void input_buffer_close(sumac_input_buffer *input)
{
    stream_close(&input->stream);
    footer_check_destroy(&input->footer_check);
    buffer_free(&input->bytes);
}
