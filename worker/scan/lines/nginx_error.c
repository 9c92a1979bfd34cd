/*
 * nginx's error log. A message may span lines, and is followed by the context of its request, if any:
 *
 *     2024/03/05 14:00:01 [error] 7#7: *12 message, client: 192.0.2.1, server: name, request: "GET /
 * HTTP/1.1"
 */
#include "common/io/multiline.h"
#include "worker/scan/lines/multiline.h"
#include "worker/scan/lines/web.h"

/* clang-format off */
enum {
    FIELD_TIME, FIELD_LEVEL, FIELD_PID, FIELD_TID, FIELD_CONNECTION, FIELD_MESSAGE,
    FIELD_REMOTE_ADDR, FIELD_SERVER, FIELD_REQUEST, FIELD_SUBREQUEST, FIELD_UPSTREAM, FIELD_VHOST, FIELD_REFERER,
    FIELD_METHOD, FIELD_COUNT = FIELD_METHOD + 4,
};
static const char *const column_names[FIELD_COUNT] = {
    "time", "level", "pid", "tid", "connection", "message",
    "remote_addr", "server", "request", "subrequest", "upstream", "vhost", "referer",
    "method", "path", "query", "protocol",
};
/* clang-format on */

/* nginx's keys for the fields from FIELD_REMOTE_ADDR on. */
static const char *const context_keys[] = {"client",   "server", "request", "subrequest",
                                           "upstream", "host",   "referrer"};

constexpr size_t TIME_LEN = sizeof "2024/03/05 14:00:01" - 1;

static sumac_text consume_context_value(sumac_text *rest)
{
    const char *end = rest->data + rest->len;
    if (!text_starts_with(*rest, TEXT("\"")))
        return consume_until(rest, ',');
    const char *start = rest->data + 1, *quote = start; /* nginx does not escape quotes here */
    while ((quote = find_byte(quote, end, '"')) < end - 1 && !(quote[1] == ',' && quote[2] == ' '))
        quote++;
    *rest = text_from_range(MIN(quote + 2, end), end);
    return text_from_range(start, quote);
}

/* Returns the comma before the client, which the stream module may call a "udp client", or NULL. */
static const char *find_context(sumac_text message)
{
    const char *comma = memmem(message.data, message.len, ", client: ", strlen(", client: "));
    return comma ? comma : memmem(message.data, message.len, ", udp client: ", strlen(", udp client: "));
}

static void parse_context(sumac_text rest, sumac_text *fields)
{
    while (rest.len) {
        sumac_text key = text_trim(consume_until(&rest, ':'));
        text_advance(&key, text_starts_with(key, TEXT("udp ")) ? strlen("udp ") : 0);
        text_advance(&rest, rest.len > 0);
        sumac_text value = consume_context_value(&rest);
        for (size_t i = 0; i < countof(context_keys); i++)
            if (text_equal(key, text_from_string(context_keys[i])))
                fields[FIELD_REMOTE_ADDR + i] = empty_to_null(value);
    }
}

static sumac_line_kind parse_error_record(sumac_line_scanner *scanner, sumac_text record, sumac_batch *batch)
{
    if (!multiline_is_nginx_error_start(record))
        return line_fail_malformed(
            batch, "Leave such lines out with --skip-bad.",
            "not an nginx error log line: it does not start with a time and a [level]");
    sumac_text fields[FIELD_METHOD], rest = text_skip(record, TIME_LEN + strlen(" ["));
    for (size_t field = 0; field < FIELD_METHOD; field++)
        fields[field] = TEXT_NULL;
    fields[FIELD_TIME] = (sumac_text){record.data, TIME_LEN};
    fields[FIELD_LEVEL] = consume_until(&rest, ']');
    fields[FIELD_PID] = text_trim(consume_until(&rest, '#'));
    fields[FIELD_TID] = consume_until(&rest, ':');
    text_advance(&rest, rest.len > 0);
    if (starts_with_pattern(rest, TEXT("*9")))
        fields[FIELD_CONNECTION] = text_skip(consume_until(&rest, ' '), 1);

    sumac_text *const *columns = scanner->columns;
    bool needs_context = false;
    for (size_t field = FIELD_MESSAGE; field < FIELD_COUNT; field++)
        needs_context |= columns[field] != nullptr;
    const char *context = needs_context ? find_context(rest) : nullptr;
    fields[FIELD_MESSAGE] = context ? text_from_range(rest.data, context) : rest;
    if (context)
        parse_context(text_from_range(context + 1, rest.data + rest.len), fields);
    for (size_t field = 0; field < FIELD_METHOD; field++)
        line_set_cell(columns[field], batch->count, fields[field]);
    if (web_is_request_projected(&columns[FIELD_METHOD]))
        web_store_request(&columns[FIELD_METHOD], batch->count, web_split_request(fields[FIELD_REQUEST]));
    return LINE_ROW;
}

static bool detect_nginx_error_log(sumac_format, sumac_text lines)
{
    return lines_match_first_or_majority(lines, multiline_is_nginx_error_start);
}

[[nodiscard]] static bool infer_nginx_error_schema(sumac_sample *sample, const sumac_input_options *options,
                                                   sumac_input_schema *schema, sumac_arena *arena,
                                                   sumac_error *err)
{
    (void)sample, (void)options, (void)err;
    line_add_columns(schema, column_names, countof(column_names), arena);
    return true;
}

[[nodiscard]] static void *create_nginx_error_scanner(const sumac_input_schema *schema,
                                                      const sumac_binding *binding, sumac_error *err)
{
    sumac_multiline_scanner *scanner = ARENA_NEW(binding->arena, sumac_multiline_scanner);
    return multiline_scanner_init(scanner, parse_error_record, schema, binding, err) ? scanner : nullptr;
}

const sumac_input_format nginx_error_format = {.detect = detect_nginx_error_log,
                                               .infer_schema = infer_nginx_error_schema,
                                               .create_scanner = create_nginx_error_scanner,
                                               .destroy_scanner = multiline_destroy_scanner,
                                               MULTILINE_CALLBACKS};
