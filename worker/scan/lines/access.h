/*
 * Access logs in the common, combined and vhost formats:
 *
 *     [vhost] client identity user [time] "request" status bytes ["referer" ["user agent"]] ...
 *
 * access.c parses any line. The kernel in access_body.h scans typical lines and falls back to access.c for
 * the others.
 */
#pragma once

#include "worker/scan/lines/web.h"
#include "worker/scan/simd/dispatch.h"

enum {
    ACCESS_REMOTE_ADDR,
    ACCESS_REMOTE_USER,
    ACCESS_TIME,
    ACCESS_REQUEST,
    ACCESS_METHOD,
    ACCESS_PATH,
    ACCESS_QUERY,
    ACCESS_PROTOCOL,
    ACCESS_STATUS,
    ACCESS_BYTES,
    ACCESS_REFERER,
    ACCESS_USER_AGENT,
    ACCESS_VHOST,
    ACCESS_FIELD_COUNT,
};

constexpr int ACCESS_TIME_LEN = sizeof "05/Mar/2024:14:00:00 +0000" - 1;
#define ACCESS_TIME_SUFFIX "] \""

/* Apache writes an empty user name as two quotes. */
static inline void access_store_user(sumac_text *const *columns, sumac_text user, const sumac_batch *batch)
{
    if (columns[ACCESS_REMOTE_USER])
        web_store_field(columns[ACCESS_REMOTE_USER], batch,
                        text_equal(user, TEXT("\"\"")) ? TEXT_NULL : user);
}

/* Parses the `text` before " [time]". Returns false unless it has a client, an identity and a user. */
[[nodiscard]] bool access_parse_client(sumac_text *const *columns, sumac_text text, const sumac_batch *batch);
/* Parses the referer and the user agent from the `text` after the bytes field. */
void access_parse_headers(sumac_text *const *columns, sumac_text text, const sumac_batch *batch);

/* The SIMD replacement for the loop in line_scan_window. */
typedef bool sumac_access_kernel_fn(sumac_line_scanner *scanner, sumac_window *window, sumac_batch *batch);
SIMD_DECLARE(sumac_access_kernel_fn, access_scan_lines);
