/* AWS load balancer logs: space-separated fields, some of them quoted. AWS appends new fields at the end. */
#include "worker/scan/lines/web.h"

/* clang-format off */
static const char *const column_names[] = {
    "type", "time", "elb", "client:port", "target:port",
    "request_processing_time", "target_processing_time", "response_processing_time",
    "elb_status_code", "target_status_code", "received_bytes", "sent_bytes", "request", "user_agent",
    "ssl_cipher", "ssl_protocol", "target_group_arn", "trace_id", "domain_name", "chosen_cert_arn",
    "matched_rule_priority", "request_creation_time", "actions_executed", "redirect_url", "error_reason",
    "target:port_list", "target_status_code_list", "classification", "classification_reason", "conn_trace_id",
    "transformed_host", "transformed_uri", "request_transform_status",
    /* Columns derived from the fields above. */
    "client_ip", "client_port", "target_ip", "target_port", "method", "path", "query", "protocol",
};
/* clang-format on */

enum {
    ALB_TYPE,
    ALB_TIME,
    ALB_CLIENT = 3,
    ALB_TARGET,
    ALB_FIRST_TIMING,
    ALB_LAST_TIMING = ALB_FIRST_TIMING + 2,
    ALB_REQUEST = 12,
    ALB_REQUIRED_COUNT = ALB_REQUEST + 2, /* fields present in every version of the format */
    ALB_LOGGED_COUNT = countof(column_names) - 8,
    ALB_CLIENT_IP = ALB_LOGGED_COUNT,
    ALB_TARGET_IP = ALB_CLIENT_IP + 2,
    ALB_METHOD = ALB_TARGET_IP + 2,
};

typedef struct {
    sumac_line_scanner line;
    size_t field_count; /* leading fields that must be split */
} alb_scanner;

/* Returns the first unescaped quote that a space or `end` follows. Other quotes are part of the field. */
static const char *find_closing_quote(const char *cursor, const char *end)
{
    while ((cursor = escapes_find_quote(cursor, end)) < end - 1 && cursor[1] != ' ')
        cursor++;
    return cursor;
}

/* Fills `count` fields, with NULL for absent ones. Returns false if `line` is not in this format. */
static bool split_fields(sumac_text line, sumac_text *fields, size_t count)
{
    const char *cursor = line.data, *end = cursor + line.len;
    size_t field = 0;
    if (is_digit(*cursor)) /* a classic load balancer omits the type */
        fields[field++] = TEXT_NULL;
    for (; field < count && cursor < end; field++) {
        bool is_quoted = *cursor == '"';
        const char *field_end =
            is_quoted ? find_closing_quote(cursor + 1, end) : find_any_byte(cursor, end, ' ', ' ', ' ');
        if (field == ALB_REQUEST && !is_quoted)
            return false;
        fields[field] = text_from_range(cursor + is_quoted, field_end);
        cursor = field_end + is_quoted + 1;
    }
    if (field < ALB_REQUIRED_COUNT)
        return false;
    while (field < count)
        fields[field++] = TEXT_NULL;
    return starts_with_pattern(fields[ALB_TIME], TEXT("9999-99-99T"));
}

static void store_address(sumac_text *const *columns, size_t row, sumac_text field)
{
    if (!columns[0] && !columns[1])
        return;
    sumac_socket_address address = web_split_address(field);
    line_set_cell(columns[0], row, address.host);
    line_set_cell(columns[1], row, address.port);
}

static sumac_line_kind parse_alb_line(sumac_line_scanner *scanner, sumac_text line, sumac_batch *batch)
{
    sumac_text fields[ALB_LOGGED_COUNT];
    size_t field_count = ((alb_scanner *)scanner)->field_count;
    if (!split_fields(line, fields, field_count))
        return line_fail_malformed(
            batch, "Leave such lines out with --skip-bad.",
            "not a load balancer log line: it lacks some of the fields up to \"user_agent\"");
    for (size_t field = ALB_FIRST_TIMING; field <= ALB_LAST_TIMING; field++)
        if (text_equal(fields[field], TEXT("-1")))
            fields[field] = TEXT_NULL;

    sumac_text *const *columns = scanner->columns;
    for (size_t field = 0; field < field_count; field++)
        web_store_field(columns[field], batch, fields[field]);
    store_address(&columns[ALB_CLIENT_IP], batch->count, fields[ALB_CLIENT]);
    store_address(&columns[ALB_TARGET_IP], batch->count, fields[ALB_TARGET]);
    if (web_is_request_projected(&columns[ALB_METHOD])) {
        sumac_request_line request = web_split_request(web_decode_field(fields[ALB_REQUEST], batch->arena));
        request.path = web_strip_url_origin(request.path);
        web_store_request(&columns[ALB_METHOD], batch->count, request);
    }
    return LINE_ROW;
}

static bool is_alb_line(sumac_text line)
{
    sumac_text fields[ALB_REQUIRED_COUNT];
    return split_fields(line, fields, ALB_REQUIRED_COUNT) &&
           memchr(fields[ALB_CLIENT].data, ':', fields[ALB_CLIENT].len) &&
           web_is_digits_or_dash(fields[ALB_REQUEST - 1]) && web_is_digits_or_dash(fields[ALB_REQUEST - 2]);
}

static bool detect_alb_log(sumac_format, sumac_text lines)
{
    return lines_match_first_or_majority(lines, is_alb_line);
}

[[nodiscard]] static bool infer_alb_schema(sumac_sample *sample, const sumac_input_options *options,
                                           sumac_input_schema *schema, sumac_arena *arena, sumac_error *err)
{
    (void)sample, (void)options, (void)err;
    line_add_columns(schema, column_names, countof(column_names), arena);
    return true;
}

[[nodiscard]] static void *create_alb_scanner(const sumac_input_schema *schema, const sumac_binding *binding,
                                              sumac_error *err)
{
    (void)err;
    alb_scanner *scanner = ARENA_NEW(binding->arena, alb_scanner);
    line_scanner_init(&scanner->line, parse_alb_line, schema, binding);
    scanner->field_count = ALB_REQUIRED_COUNT;
    for (size_t i = 0; i < binding->projection_count; i++)
        if (scanner->line.field_indexes[i] < ALB_LOGGED_COUNT)
            scanner->field_count = MAX(scanner->field_count, scanner->line.field_indexes[i] + 1);
    return scanner;
}

const sumac_input_format alb_format = {.detect = detect_alb_log,
                                       .infer_schema = infer_alb_schema,
                                       .create_scanner = create_alb_scanner,
                                       .scan = line_scan_window};
