/* Code that the web server log kernels share. Include it after the SIMD primitives. */
#pragma once

#include "worker/scan/lines/web.h"

/* A branch-free dash_to_null, because dashes in the size and user fields are unpredictable. */
ALWAYS_INLINE sumac_text make_nullable_cell(const char *start, size_t len)
{
    size_t is_dash = (len == 1) & (*start == '-');
    const char *const choices[] = {start, text_null_bytes};
    return (sumac_text){choices[is_dash], len - is_dash};
}

/* Returns true if the text at `cursor` matches " HTTP/d.d". */
ALWAYS_INLINE bool is_protocol(const char *cursor)
{
    const uint64_t major_version = UINT64_C(3) << 48;
    return (load_u64(cursor) & ~major_version) == load_u64(" HTTP/0.") && cursor[8] != ' ';
}

/* The fast path of web_split_request. `block` holds the first 64 bytes of the request. */
ALWAYS_INLINE sumac_request_line split_request_fast(simd_block block, const char *start, const char *end)
{
    size_t method_len = bits_find_first(~simd_match_range(block, 'A', 'Z'));
    size_t protocol_len = strlen(" HTTP/1.1");
    if (UNLIKELY(method_len == 0 || (size_t)(end - start) <= method_len + 1 + protocol_len ||
                 start[method_len] != ' ' || !is_protocol(end - protocol_len)))
        return web_split_request(text_from_range(start, end));

    const char *target = start + method_len + 1, *target_end = end - protocol_len;
    size_t len = (size_t)(target_end - start), query_offset = bits_find_first(simd_match_byte(block, '?'));
    if (UNLIKELY(MIN(query_offset, len) == SIMD_BYTES))
        query_offset = (size_t)(find_byte(start + SIMD_BYTES, target_end, '?') - start);
    return (sumac_request_line){
        .method = {start, method_len},
        .path = text_from_range(target, start + MIN(query_offset, len)),
        .query = query_offset < len ? text_from_range(start + query_offset + 1, target_end) : TEXT_NULL,
        .protocol = text_from_range(target_end + 1, end),
    };
}
