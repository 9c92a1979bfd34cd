/* Field parsing that the web server log formats share. */
#pragma once

#include "common/value/escapes.h"
#include "worker/scan/lines/line.h"

/* The parts of an HTTP request line. A missing part is NULL. */
typedef struct {
    sumac_text method, path, query, protocol;
} sumac_request_line;

/* Splits a request `line` that is already unescaped. */
sumac_request_line web_split_request(sumac_text line);
/* Sets `request->path` and `request->query` from `target`. */
void web_split_target(sumac_text target, sumac_request_line *request);

/* Removes the scheme and authority from `url`, if it has them. */
sumac_text web_strip_url_origin(sumac_text url);

typedef struct {
    sumac_text host, port;
} sumac_socket_address;

/* Splits `address` at its last colon, and removes the brackets of an IPv6 host. A missing port is NULL. */
sumac_socket_address web_split_address(sumac_text address);

/* Returns true if `word` is one of the space-separated `words`, which may be NULL. */
bool word_list_contains(const char *words, sumac_text word);

/* Returns true if `field` is a valid status or size: digits or a dash. */
static inline bool web_is_digits_or_dash(sumac_text field)
{
    const char *end = field.data + field.len;
    return field.len > 0 && (skip_digits(field.data, end) == end || text_is_null(dash_to_null(field)));
}

static inline sumac_text web_decode_field(sumac_text field, sumac_arena *arena)
{
    return escapes_decode_log(dash_to_null(field), arena);
}

/* Decodes `field` into the current row of `column`. Does nothing if `column` is NULL. */
static inline void web_store_field(sumac_text *column, const sumac_batch *batch, sumac_text field)
{
    if (column)
        column[batch->count] = web_decode_field(field, batch->arena);
}

/* Stores the parts of `request` in four adjacent `columns`. */
static inline void web_store_request(sumac_text *const *columns, size_t row, sumac_request_line request)
{
    line_set_cell(columns[0], row, request.method);
    line_set_cell(columns[1], row, request.path);
    line_set_cell(columns[2], row, request.query);
    line_set_cell(columns[3], row, request.protocol);
}

static inline bool web_is_request_projected(sumac_text *const *columns)
{
    return columns[0] || columns[1] || columns[2] || columns[3];
}
