/* The formats that are a pattern for the --log-format kernel. A format may have one row for each layout. */
#include "worker/scan/lines/log_format.h"

constexpr size_t MARKER_SEARCH_BYTES = 4 * KIB;

#define NGINX_COMBINED                                                                                       \
    "$remote_addr - $remote_user [$time_local] \"$request\" $status $body_bytes_sent \"$http_referer\" "     \
    "\"$http_user_agent\" "
#define ENVOY_START "[$time] \"$request\" $status $response_flags "
#define ENVOY_END                                                                                            \
    "$bytes_received $bytes $duration $upstream_service_time \"$x_forwarded_for\" \"$user_agent\" "          \
    "\"$request_id\" \"$vhost\" \"$upstream_host\" "

typedef struct {
    sumac_format format;
    const char *marker; /* text that the start of every such log contains, which makes detection cheap */
    sumac_log_layout layout;
} log_preset;

static const log_preset presets[] = {
    {FORMAT_S3,
     " +0000] ",
     {"$bucket_owner $bucket [$time] $remote_addr $requester $request_id $operation $key $request $status "
      "$error_code $bytes $object_size $total_time $turn_around_time $referer $user_agent $version_id "
      "$host_id "
      "$signature_version $cipher_suite $authentication_type $vhost $tls_version $access_point_arn "
      "$acl_required $source_region $_",
      .last_required = "user_agent", .numbers = "object_size total_time",
      .optionally_quoted = "request referer user_agent",
      .derived = {{"remote_user", "requester", DERIVE_VALUE}}}},
    {FORMAT_NLB,
     " net/",
     {"$type $version $utc_time $elb $listener ${client:port} ${destination:port} $connection_time "
      "$tls_handshake_time "
      "$received_bytes $sent_bytes $incoming_tls_alert $chosen_cert_arn $chosen_cert_serial $tls_cipher "
      "$tls_protocol_version "
      "$tls_named_group $domain_name $alpn_fe_protocol $alpn_be_protocol $alpn_client_preference_list "
      "$tls_connection_creation_time $_",
      .last_required = "domain_name",
      .numbers = "connection_time tls_handshake_time received_bytes sent_bytes", .hidden = "utc_time",
      .derived = {{"time", "utc_time", DERIVE_UTC},
                  {"remote_addr", "client:port", DERIVE_HOST},
                  {"client_port", "client:port", DERIVE_PORT},
                  {"destination_ip", "destination:port", DERIVE_HOST},
                  {"destination_port", "destination:port", DERIVE_PORT},
                  {"bytes", "sent_bytes", DERIVE_VALUE},
                  {"vhost", "domain_name", DERIVE_VALUE}}}},
    {FORMAT_ENVOY,
     "Z] \"",
     {ENVOY_START ENVOY_END "$_", .last_required = "upstream_host", .numbers = "bytes_received duration",
      .derived = {{"remote_addr", "x_forwarded_for", DERIVE_VALUE}}}},
    {FORMAT_ENVOY,
     "Z] \"", /* Istio's default */
     {ENVOY_START "$response_code_details $connection_termination_details "
                  "\"$upstream_transport_failure_reason\" " ENVOY_END
                  "$upstream_cluster $upstream_local_address $downstream_local_address "
                  "$downstream_remote_address $requested_server_name $route_name $_",
      .last_required = "upstream_host", .numbers = "bytes_received duration",
      .derived = {{"remote_addr", "downstream_remote_address", DERIVE_HOST}}}},
    {FORMAT_INGRESS_NGINX,
     "] [",
     {NGINX_COMBINED "$request_length $request_time [$proxy_upstream_name] "
                     "[$proxy_alternative_upstream_name] $upstream_addr "
                     "$upstream_response_length $upstream_response_time $upstream_status $req_id $_",
      .last_required = "upstream_status", .numbers = "request_length",
      .hidden = "time_local body_bytes_sent http_referer http_user_agent"}},
    {FORMAT_VPC,
     " eni-", /* without a header, the fields of version 2 */
     {"$version ${account-id} ${interface-id} $srcaddr $dstaddr $srcport $dstport $protocol $packets $bytes "
      "$start $end $action ${log-status}",
      .numbers = "version srcport dstport protocol packets start end", .has_only_words = true,
      .derived = {{"time", "start", DERIVE_SECONDS}, {"remote_addr", "srcaddr", DERIVE_VALUE}}}},
};

static const char vpc_field_names[] = "version account-id interface-id srcaddr dstaddr srcport dstport "
                                      "protocol packets bytes start end action log-status "
                                      "vpc-id subnet-id instance-id tcp-flags type pkt-srcaddr pkt-dstaddr "
                                      "region az-id sublocation-type sublocation-id "
                                      "pkt-src-aws-service pkt-dst-aws-service flow-direction traffic-path";

typedef struct {
    sumac_format_scanner pattern;
    sumac_line_parser_fn *parse_pattern;
    sumac_text header;
} preset_scanner;

/* Returns true if `line` is only field names, most of which are known. AWS keeps adding fields. */
static bool is_vpc_header(sumac_text line)
{
    size_t name_count = 0, known_count = 0;
    bool has_specific_name = false;
    if (line.len > MARKER_SEARCH_BYTES ||
        strspn(line.data, "abcdefghijklmnopqrstuvwxyz0123456789- ") < line.len)
        return false;
    for (; line.len; name_count++) {
        sumac_text name = consume_until(&line, ' ');
        if (!name.len || is_digit(name.data[0]))
            return false;
        bool is_known = word_list_contains(vpc_field_names, name);
        known_count += is_known;
        has_specific_name |= is_known && (memchr(name.data, '-', name.len) ||
                                          word_list_contains("srcaddr dstaddr srcport dstport", name));
    }
    return has_specific_name && name_count > 1 && 2 * known_count >= name_count;
}

static const char *build_header_pattern(sumac_text header, sumac_arena *arena)
{
    const char *pattern = "";
    while (header.len) {
        sumac_text name = consume_until(&header, ' ');
        pattern = arena_printf(arena, "%s%s${%.*s}", pattern, *pattern ? " " : "", TEXT_ARG(name)).data;
    }
    return pattern;
}

/* Returns the number of layouts of `format` before the one that most of `lines` match, or -1 if none does. */
static int find_matching_layout(sumac_format format, sumac_text lines, bool requires_marker)
{
    int layout_index = 0;
    for (const log_preset *preset = presets; preset < presets + countof(presets); preset++) {
        if (preset->format != format)
            continue;
        bool is_candidate =
            !requires_marker || lines_contain_marker(lines, MARKER_SEARCH_BYTES, preset->marker);
        if (is_candidate && log_format_matches_majority(&preset->layout, lines))
            return layout_index;
        layout_index++;
    }
    return -1;
}

/* `format_state` is one byte with the result of find_matching_layout, followed by any header line. */
[[nodiscard]] static bool compile_preset(sumac_format_scanner *scanner, sumac_input_schema *schema,
                                         sumac_arena *arena, sumac_error *err)
{
    sumac_text state = schema->format_state;
    size_t skip_count = state.len ? (uint8_t)state.data[0] : SIZE_MAX;
    for (const log_preset *preset = presets; preset < presets + countof(presets); preset++) {
        if (preset->format != schema->format || skip_count-- > 0)
            continue;
        sumac_log_layout layout = preset->layout;
        if (state.len > 1)
            layout.pattern = build_header_pattern(
                (sumac_text){state.data + 1, MIN(state.len - 1, MARKER_SEARCH_BYTES)}, arena);
        scanner->format = schema->format;
        return log_format_compile(scanner, &layout, schema, arena, err);
    }
    return sumac_fail(err, SUMAC_EDATA, nullptr, "format_state names no layout of the %s format",
                      input_format_get_name(schema->format));
}

[[nodiscard]] static bool infer_preset_schema(sumac_sample *sample, const sumac_input_options *options,
                                              sumac_input_schema *schema, sumac_arena *arena,
                                              sumac_error *err)
{
    (void)options;
    sumac_text rest = sample->lines, header;
    if (schema->format != FORMAT_VPC || !lines_pop_nonblank(&rest, &header) || !is_vpc_header(header))
        header = TEXT("");
    int layout_index = find_matching_layout(schema->format, sample->lines, false);
    schema->format_state = arena_printf(arena, "%c%.*s", MAX(layout_index, 0), (int)header.len, header.data);
    return compile_preset(&(sumac_format_scanner){}, schema, arena, err);
}

static sumac_line_kind parse_line_after_header(sumac_line_scanner *line_scanner, sumac_text line,
                                               sumac_batch *batch)
{
    preset_scanner *scanner = (preset_scanner *)line_scanner;
    return text_equal(line, scanner->header) ? LINE_SKIPPED
                                             : scanner->parse_pattern(line_scanner, line, batch);
}

[[nodiscard]] static void *create_preset_scanner(const sumac_input_schema *schema,
                                                 const sumac_binding *binding, sumac_error *err)
{
    preset_scanner *scanner = ARENA_NEW(binding->arena, preset_scanner);
    sumac_input_schema columns = {.format = schema->format, .format_state = schema->format_state};
    if (!compile_preset(&scanner->pattern, &columns, binding->arena, err))
        return nullptr;
    scanner->header = arena_copy(binding->arena, text_skip(schema->format_state, 1));
    scanner->parse_pattern = SIMD_SELECT(log_format_parse);
    log_format_bind(&scanner->pattern, scanner->header.len ? parse_line_after_header : scanner->parse_pattern,
                    schema, binding);
    return scanner;
}

static bool detect_preset(sumac_format format, sumac_text lines)
{
    sumac_text rest = lines, first;
    if (format == FORMAT_VPC && lines_pop_nonblank(&rest, &first) && is_vpc_header(first))
        return true;
    return find_matching_layout(format, lines, true) >= 0;
}

const sumac_input_format preset_format = {.detect = detect_preset,
                                          .infer_schema = infer_preset_schema,
                                          .create_scanner = create_preset_scanner,
                                          .destroy_scanner = log_format_destroy_scanner,
                                          .scan = line_scan_window};
