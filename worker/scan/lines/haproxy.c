/*
 * HAProxy's HTTP log: a pattern for the --log-format kernel, after an optional syslog prefix. The schema has
 * the pattern's columns, then syslog's other than `time`. Every line is a row, even if it is no request.
 */
#include "worker/scan/lines/log_format.h"
#include "worker/scan/lines/syslog.h"

constexpr size_t DETECTION_LINES = 256;

static const sumac_log_layout request_layout = {
    "$remote_addr:$client_port [$time] $frontend_name $backend_name/$server_name $TR/$Tw/$Tc/$Tr/$Ta $status "
    "$bytes "
    "$captured_request_cookie $captured_response_cookie $termination_state "
    "$actconn/$feconn/$beconn/$srv_conn/$retries "
    "$srv_queue/$backend_queue $captured_request_headers $captured_response_headers $request $_",
    .last_required = "request",
    .numbers = "TR Tr",
    .optionally_quoted = "request",
    .optionally_braced = "captured_request_headers captured_response_headers",
    .has_signed_numbers = true,
    .has_absolute_urls = true,
    .has_own_vhost = true,
};

typedef struct {
    sumac_format_scanner pattern;
    sumac_line_parser_fn *parse_request;
    sumac_text *const *syslog_columns; /* indexed by syslog field; SYSLOG_TIME is invalid */
    size_t time_field;
    sumac_syslog_years years;
} haproxy_scanner;

/* A line without a syslog prefix is only a message. */
static sumac_syslog_record parse_prefix(sumac_text line)
{
    sumac_syslog_record record;
    if (!syslog_parse_record(line, &record))
        record =
            (sumac_syslog_record){.fields = {TEXT_NULL, TEXT_NULL, TEXT_NULL, TEXT_NULL, TEXT_NULL, line}};
    return record;
}

static sumac_line_kind parse_haproxy_line(sumac_line_scanner *line_scanner, sumac_text line,
                                          sumac_batch *batch)
{
    haproxy_scanner *scanner = (haproxy_scanner *)line_scanner;
    sumac_syslog_record record = parse_prefix(line);
    if (UNLIKELY(scanner->parse_request(line_scanner, record.fields[SYSLOG_MESSAGE], batch) != LINE_ROW)) {
        if (syslog_is_journal_marker(line))
            return LINE_SKIPPED;
        line_clear_row(batch, line_scanner->projection_count);
        if (line_scanner->columns[scanner->time_field] &&
            !syslog_complete_time(&scanner->years, &record, batch))
            return LINE_MALFORMED;
        line_set_cell(line_scanner->columns[scanner->time_field], batch->count, record.fields[SYSLOG_TIME]);
    }
    for (size_t field = SYSLOG_HOST; field < SYSLOG_FIELD_COUNT; field++)
        line_set_cell(scanner->syslog_columns[field], batch->count, record.fields[field]);
    return LINE_ROW;
}

/* Returns the time of the request in `message`, or TEXT_NULL if it is no request. */
static sumac_text find_request_time(sumac_text message)
{
    sumac_text rest = message;
    consume_until(&rest, ' ');
    if (!starts_with_pattern(rest, TEXT("[99/")) ||
        !log_format_matches_majority(
            &request_layout,
            (sumac_text){message.data, (size_t)(line_find_next(message.data, '\n') - message.data)}))
        return TEXT_NULL;
    text_advance(&rest, 1);
    return consume_until(&rest, ']');
}

/* Returns the time of the first request among the first lines, or TEXT_NULL. Sets `*app` to its syslog tag.
 */
static sumac_text find_first_request(sumac_text lines, sumac_text *app)
{
    sumac_text line;
    for (size_t i = 0; i < DETECTION_LINES && lines_pop_nonblank(&lines, &line); i++) {
        sumac_syslog_record record = parse_prefix(line);
        sumac_text time = find_request_time(record.fields[SYSLOG_MESSAGE]);
        *app = record.fields[SYSLOG_APP];
        if (!text_is_null(time))
            return time;
    }
    return TEXT_NULL;
}

/* A system log in which HAProxy is one of many senders stays syslog. */
static bool detect_haproxy(sumac_format, sumac_text lines)
{
    sumac_text app, line;
    if (!lines_contain_marker(lines, DETECTION_LINES * 128, "] ") ||
        text_is_null(find_first_request(lines, &app)))
        return false;
    size_t line_count = 0, match_count = 0;
    for (; line_count < DETECTION_LINES && lines_pop_nonblank(&lines, &line); line_count++)
        match_count += text_equal(parse_prefix(line).fields[SYSLOG_APP], app);
    return 2 * match_count >= line_count;
}

[[nodiscard]] static bool compile_layout(sumac_format_scanner *scanner, sumac_input_schema *schema,
                                         sumac_arena *arena, sumac_error *err)
{
    scanner->format = FORMAT_HAPROXY;
    if (!log_format_compile(scanner, &request_layout, schema, arena, err))
        return false;
    line_add_columns(schema, syslog_column_names + SYSLOG_HOST, SYSLOG_FIELD_COUNT - SYSLOG_HOST, arena);
    return true;
}

/* `format_state` is the time of the first request, which dates the lines that have only a syslog time. */
[[nodiscard]] static bool infer_haproxy_schema(sumac_sample *sample, const sumac_input_options *options,
                                               sumac_input_schema *schema, sumac_arena *arena,
                                               sumac_error *err)
{
    (void)options;
    sumac_text app;
    schema->format_state = arena_copy(arena, find_first_request(sample->lines, &app));
    return compile_layout(&(sumac_format_scanner){}, schema, arena, err);
}

[[nodiscard]] static void *create_haproxy_scanner(const sumac_input_schema *schema,
                                                  const sumac_binding *binding, sumac_error *err)
{
    haproxy_scanner *scanner = ARENA_NEW(binding->arena, haproxy_scanner);
    sumac_input_schema columns = {};
    if (!compile_layout(&scanner->pattern, &columns, binding->arena, err))
        return nullptr;
    if (columns.column_count != schema->column_count) {
        sumac_fail(err, SUMAC_EDATA, nullptr, "a haproxy schema has column_count %zu, expected %zu",
                   schema->column_count, columns.column_count);
        return nullptr;
    }
    log_format_bind(&scanner->pattern, parse_haproxy_line, schema, binding);
    scanner->parse_request = SIMD_SELECT(log_format_parse);
    scanner->syslog_columns = scanner->pattern.line.columns + columns.column_count - SYSLOG_FIELD_COUNT;
    scanner->time_field = input_schema_find_column(&columns, TEXT("time"));
    sumac_time time;
    sumac_civil_time first = {};
    if (time_parse(schema->format_state, &(sumac_time_rules){}, &time) == TIME_OK)
        first = time_to_civil(time, &(sumac_zone){});
    scanner->years = syslog_resolve_years(binding, first.year, first.month);
    return scanner;
}

const sumac_input_format haproxy_format = {.detect = detect_haproxy,
                                           .infer_schema = infer_haproxy_schema,
                                           .create_scanner = create_haproxy_scanner,
                                           .destroy_scanner = log_format_destroy_scanner,
                                           .scan = line_scan_window};
