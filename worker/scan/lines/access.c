#include "worker/scan/lines/access.h"

typedef struct {
    sumac_line_scanner line;
    sumac_access_kernel_fn *scan_lines;
} access_scanner;

/* A line split into its main fields. */
typedef struct {
    sumac_text client, time, request, status, bytes, headers;
} access_parts;

static bool ends_with_comma(sumac_text word)
{
    return word.len > 0 && word.data[word.len - 1] == ',';
}

static size_t count_spaces(sumac_text text)
{
    size_t space_count = 0;
    for (size_t i = 0; i < text.len; i++)
        space_count += text.data[i] == ' ';
    return space_count;
}

/* More than three words indicate a vhost, a list of forwarded addresses, or a user name with spaces. */
bool access_parse_client(sumac_text *const *columns, sumac_text text, const sumac_batch *batch)
{
    size_t space_count = count_spaces(text);
    if (space_count < 2)
        return false;
    sumac_text vhost = TEXT_NULL, address = consume_until(&text, ' ');
    if (space_count > 2 && !ends_with_comma(address) && !text_starts_with(text, TEXT("- "))) {
        vhost = address;
        address = consume_until(&text, ' ');
        space_count--;
    }
    for (; space_count > 2 && ends_with_comma(address); space_count--)
        address.len += 1 + consume_until(&text, ' ').len;
    sumac_text identity = consume_until(&text, ' ');
    if (space_count > 2 && !text_equal(identity, TEXT("-")))
        return false;
    line_set_cell(columns[ACCESS_VHOST], batch->count, dash_to_null(vhost));
    line_set_cell(columns[ACCESS_REMOTE_ADDR], batch->count, dash_to_null(address));
    access_store_user(columns, text, batch);
    return true;
}

/*
 * Consumes the next quoted field from `*rest`, and any unquoted ones before it. Sets `*follows_dash` if the
 * last of those is a dash. A truncated field extends to the end of the line.
 */
ALWAYS_INLINE sumac_text consume_quoted_field(sumac_text *rest, bool *follows_dash)
{
    const char *open = rest->data, *end = open + rest->len;
    *follows_dash = false;
    if (UNLIKELY(!text_starts_with(*rest, TEXT(" \"")))) {
        open = memmem(rest->data, rest->len, " \"", 2);
        if (!open)
            return TEXT_NULL;
        *follows_dash = open - rest->data >= 2 && open[-1] == '-' && open[-2] == ' ';
    }
    if (end - open < 3)
        return TEXT_NULL;
    const char *quote = escapes_find_quote(open + 2, end);
    *rest = text_from_range(quote + (quote < end), end);
    return text_from_range(open + 2, quote);
}

static bool is_possible_referer(sumac_text field)
{
    return dash_to_null(field).len == 0 ||
           (memmem(field.data, field.len, "://", 3) && !memchr(field.data, ' ', field.len));
}

/* A bare dash before a quoted field is the referer, unless that field reads as one. */
void access_parse_headers(sumac_text *const *columns, sumac_text text, const sumac_batch *batch)
{
    bool follows_dash;
    sumac_text referer = consume_quoted_field(&text, &follows_dash), user_agent = TEXT_NULL;
    if (UNLIKELY(follows_dash) && !is_possible_referer(referer)) {
        user_agent = referer;
        referer = TEXT_NULL;
    } else if (columns[ACCESS_USER_AGENT] && !text_starts_with(text, TEXT(" - "))) {
        user_agent = consume_quoted_field(&text, &follows_dash);
    }
    web_store_field(columns[ACCESS_REFERER], batch, referer);
    web_store_field(columns[ACCESS_USER_AGENT], batch, user_agent);
}

/* Sets `parts->client` and `parts->time`. Returns the start of the request, or NULL if there is none. */
static const char *split_time(sumac_text line, access_parts *parts)
{
    const sumac_text suffix = TEXT(ACCESS_TIME_SUFFIX);
    const char *end = line.data + line.len, *open = find_byte(line.data, end, '['), *close = nullptr;
    if (end - open > 1 + ACCESS_TIME_LEN)
        close = open + 1 + ACCESS_TIME_LEN;
    if (!close || !text_starts_with(text_from_range(close, end), suffix)) {
        close = memmem(open, (size_t)(end - open), suffix.data, suffix.len);
        if (!close)
            return nullptr;
        open = memrchr(open, '[', (size_t)(close - open));
    }
    if (open == line.data || open[-1] != ' ')
        return nullptr;
    parts->client = text_from_range(line.data, open - 1);
    parts->time = text_from_range(open + 1, close);
    return close + suffix.len;
}

/*
 * Sets the remaining `parts`. Some servers do not escape quotes, so the request ends at the first quote that
 * is followed by a status and a size.
 */
static bool split_request_fields(const char *start, const char *end, access_parts *parts)
{
    for (const char *quote = start; (quote = escapes_find_quote(quote, end)) < end; quote++) {
        if (end - quote < 2 || quote[1] != ' ')
            continue;
        sumac_text rest = text_from_range(quote + 2, end);
        parts->status = consume_until(&rest, ' ');
        parts->bytes = consume_until(&rest, ' ');
        if (web_is_digits_or_dash(parts->status) && web_is_digits_or_dash(parts->bytes)) {
            parts->request = text_from_range(start, quote);
            parts->headers = text_from_range(parts->bytes.data + parts->bytes.len, end);
            return true;
        }
    }
    return false;
}

/* Parses `line` into `columns`. Returns NULL, or an error message if the line is malformed. */
static const char *parse_fields(sumac_text *const *columns, sumac_text line, const sumac_batch *batch)
{
    access_parts parts;
    const char *request = split_time(line, &parts);
    if (!request)
        return "not an access log line: it has no [time] and \"request\"";
    if (!split_request_fields(request, line.data + line.len, &parts))
        return "not an access log line: no status and size follow the request";
    if (!access_parse_client(columns, parts.client, batch))
        return "not an access log line: it does not start with a client, an identity and a user";

    size_t row = batch->count;
    line_set_cell(columns[ACCESS_TIME], row, dash_to_null(parts.time));
    line_set_cell(columns[ACCESS_STATUS], row, dash_to_null(parts.status));
    line_set_cell(columns[ACCESS_BYTES], row, dash_to_null(parts.bytes));
    web_store_field(columns[ACCESS_REQUEST], batch, parts.request);
    if (web_is_request_projected(&columns[ACCESS_METHOD]))
        web_store_request(&columns[ACCESS_METHOD], row,
                          web_split_request(web_decode_field(parts.request, batch->arena)));
    access_parse_headers(columns, parts.headers, batch);
    return nullptr;
}

static sumac_line_kind parse_access_line(sumac_line_scanner *scanner, sumac_text line, sumac_batch *batch)
{
    const char *cause = parse_fields(scanner->columns, line, batch);
    if (!cause)
        return LINE_ROW;
    return line_fail_malformed(
        batch, "Give the server's own format with --log-format, or leave such lines out with --skip-bad.",
        cause);
}

static bool is_access_line(sumac_text line)
{
    sumac_text *const no_columns[ACCESS_FIELD_COUNT] = {};
    return !parse_fields(no_columns, line, &(sumac_batch){});
}

static bool detect_access_log(sumac_format, sumac_text lines)
{
    return lines_match_first_or_majority(lines, is_access_line);
}

[[nodiscard]] static bool infer_access_schema(sumac_sample *sample, const sumac_input_options *options,
                                              sumac_input_schema *schema, sumac_arena *arena,
                                              sumac_error *err)
{
    (void)sample, (void)options, (void)err;
    static const char *const names[ACCESS_FIELD_COUNT] = {
        "remote_addr", "remote_user", "time",  "request", "method",     "path",  "query",
        "protocol",    "status",      "bytes", "referer", "user_agent", "vhost",
    };
    line_add_columns(schema, names, countof(names), arena);
    return true;
}

[[nodiscard]] static void *create_access_scanner(const sumac_input_schema *schema,
                                                 const sumac_binding *binding, sumac_error *err)
{
    (void)err;
    access_scanner *scanner = ARENA_NEW(binding->arena, access_scanner);
    line_scanner_init(&scanner->line, parse_access_line, schema, binding);
    scanner->scan_lines = SIMD_SELECT(access_scan_lines);
    return scanner;
}

static bool scan_access_window(void *state, sumac_window *window, sumac_batch *batch)
{
    access_scanner *scanner = state;
    line_begin_batch(&scanner->line, batch);
    bool ok = scanner->scan_lines(&scanner->line, window, batch);
    line_end_batch(&scanner->line, batch);
    return ok;
}

const sumac_input_format access_format = {.detect = detect_access_log,
                                          .infer_schema = infer_access_schema,
                                          .create_scanner = create_access_scanner,
                                          .scan = scan_access_window};
