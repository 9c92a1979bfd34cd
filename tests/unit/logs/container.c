#include "worker/scan/lines/container.h"

#include "common/base/buffer.h"
#include "common/value/json.h"
#include "tests/unit/check.h"

/* Every sequence of three tokens is tried at every offset around a block boundary. */
Test(container, unescape_agrees_with_the_scalar_decoder)
{
    static const char *const tokens[] = {"\\\"", "\\\\", "\\n", "\\u00e9", "\\ud83d\\ude00",
                                         "x",    "\"",   "\\",  "\\q"};
    sumac_unescape_kernel_fn *const kernels[] = {container_unescape_portable,
                                                 SIMD_SELECT(container_unescape)};
    const size_t count = countof(tokens);
    sumac_arena arena = {};
    for (int offset = 48; offset < 68; offset++) {
        for (size_t i = 0; i < count * count * count; i++) {
            sumac_text quoted = arena_printf(&arena, "\"%*s%s%s%s\"", offset, "", tokens[i % count],
                                             tokens[i / count % count], tokens[i / count / count]);
            sumac_text escaped = {quoted.data + 1, quoted.len - 2}, expected = escaped;
            bool is_valid = json_validate(quoted).len && escapes_decode_json(&expected, &arena);
            for (size_t k = 0; k < countof(kernels); k++) {
                char decoded[256], *end = kernels[k](escaped, decoded);
                CHECK(is_valid ? end && text_equal(text_from_range(decoded, end), expected) : !end, "%s",
                      quoted.data);
            }
            arena_reset(&arena);
        }
    }
    arena_free(&arena);
}
