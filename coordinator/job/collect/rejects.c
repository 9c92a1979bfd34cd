#include "coordinator/job/collect/rejects.h"

#include "common/plan/scan_stats.h"

bool rejects_begin_output(sumac_writer *writer, sumac_error *err)
{
    static const sumac_zone utc;
    const sumac_field fields[] = {
        {.name = TEXT("file"), .type = TYPE_TEXT, .role = ROLE_MEASURE},
        {.name = TEXT("line"), .type = TYPE_NUMBER, .role = ROLE_MEASURE},
        {.name = TEXT("reason"), .type = TYPE_TEXT, .role = ROLE_MEASURE},
        {.name = TEXT("text"), .type = TYPE_TEXT, .role = ROLE_MEASURE},
    };
    return writer_begin(
        writer, &(sumac_result_schema){.fields = fields, .field_count = countof(fields), .zone = &utc}, err);
}

static void encode_reject(sumac_encoder *encoder, const sumac_reject *reject,
                          const sumac_slice_location *slice, sumac_buffer *out, sumac_arena *arena)
{
    sumac_text file = arena_copy(arena, text_from_string(slice->input_name));
    sumac_text reason = arena_copy(arena, reject->reason), text = arena_copy(arena, reject->text);
    sumac_number line = number_from_i128(slice->line_offset + reject->location.line_offset + 1, 0, arena);
    const sumac_vector row[] = {
        {.type = TYPE_TEXT, .cells = &file},
        {.type = TYPE_NUMBER, .words = &line},
        {.type = TYPE_TEXT, .cells = &reason},
        {.type = TYPE_TEXT, .cells = &text},
    };
    encoder_append(encoder, row, nullptr, 1, out, nullptr);
}

bool rejects_write_frame(sumac_writer *writer, sumac_text frame, const sumac_slice_location *slices,
                         size_t slice_count, sumac_error *err)
{
    sumac_encoder *encoder = encoder_new(writer_get_schema(writer), writer_get_encoding(writer));
    sumac_arena scratch = {};
    sumac_buffer rows = {};
    sumac_cursor in = cursor_from_text(frame);
    while (cursor_get_remaining(&in)) {
        sumac_reject reject = unpack_reject(&in, slice_count);
        if (!in.has_error)
            encode_reject(encoder, &reject, &slices[reject.location.slice_index], &rows, &scratch);
        arena_reset(&scratch);
    }
    bool ok = in.has_error ? fail_malformed_partial(err) : writer_write(writer, buffer_get_text(&rows), err);
    buffer_free(&rows);
    arena_free(&scratch);
    encoder_destroy(&encoder);
    return ok;
}
