#include "common/io/json_document.h"
#include "common/base/buffer.h"
#include "tests/unit/check.h"
#include "tests/unit/random.h"

TestSuite(json_document, .timeout = 60);

static void append_random_record(uint64_t *rng, sumac_buffer *record)
{
    static const char *const pieces[] = {"\\\\", "\\\"", "}", "]", "{", "[", ",", "text", "\\\\\\\"", " "};
    buffer_printf(record, "{\"a\":[{\"b\":\"");
    for (size_t count = random_next_below(rng, 80); count; count--)
        buffer_printf(record, "%s", RANDOM_ITEM(rng, pieces));
    buffer_printf(record, "\"}]}");
}

Test(json_document, finds_records_at_every_window_size)
{
    uint64_t rng = 1;
    sumac_buffer document = {}, expected = {};
    buffer_printf(&document, "{\"skipped\":{\"items\":[0]},\"items\":[");
    for (size_t i = 0; i < 200; i++) {
        sumac_buffer record = {};
        append_random_record(&rng, &record);
        buffer_printf(&document, "%s%s", i ? ", " : "", record.data);
        buffer_printf(&expected, "%s\n", record.data);
        buffer_free(&record);
    }
    buffer_printf(&document, "]}");
    for (size_t step = 1; step < 200; step++) {
        sumac_decoder *decoder = decoder_new_json_document(TEXT("items"), 0);
        sumac_buffer actual = {};
        for (sumac_text rest = buffer_get_text(&document); rest.len;) {
            sumac_text in = {rest.data, MIN(rest.len, step)};
            size_t capacity = 1 + random_next_below(&rng, 300);
            char *start = buffer_reserve(&actual, capacity);
            sumac_output_window out = {start, start + capacity};
            sumac_error err;
            if (!decoder->decode(decoder, &in, &out, &err))
                cr_assert_fail("step %zu: %s", step, err.message);
            text_advance(&rest, (size_t)(in.data - rest.data));
            buffer_set_end(&actual, out.next);
        }
        cr_assert(!decoder->is_mid_frame);
        cr_assert(text_equal(buffer_get_text(&actual), buffer_get_text(&expected)), "step %zu", step);
        decoder->close(decoder);
        buffer_free(&actual);
    }
    buffer_free(&document);
    buffer_free(&expected);
}
