#include "tests/unit/logs/harness.h"

static test_scan make_log_format_scan(const char *format, const char *names)
{
    return (test_scan){.options = {.format = FORMAT_LOG_FORMAT, .pattern = format}, .projection = names};
}

Test(log_format, accepts_format_strings_and_config_directives)
{
    static const char *const patterns[] = {
        "$remote_addr \"$request\" $status",
        "$remote_addr \\\"$request\\\" $status",
        "'$remote_addr '\n    '\"${request}\" $status';",
        "log_format main escape=json '$remote_addr ' # who\n  '\"$request\" $status';",
        "%h \"%r\" %>s",
        "\"%h \\\"%r\\\" %>s\" short",
        "LogFormat \"%h \\\n\\\"%400,501r\\\" %s\" short",
        "CustomLog \"|rotatelogs /var/log/a 86400\" \"%a \\\"%r\\\" %s\"",
        "CustomLog logs/a.log \"%a \\\"%r\\\" %s\"",
    };
    for (size_t i = 0; i < countof(patterns); i++)
        expect_rows(make_log_format_scan(patterns[i], nullptr), "h \"GET /a?b HTTP/1.1\" 200\n",
                    "h|GET /a?b HTTP/1.1|200|GET|/a|b|HTTP/1.1\n");
}

Test(log_format, outer_quotes_can_be_literals)
{
    expect_rows(make_log_format_scan("\"$a\" \"$b\"", nullptr), "\"x \\\" y\" \"-\"\n", "x \" y|~\n");
    expect_rows(make_log_format_scan("\"$a\"", nullptr), "\"x\"\n", "x\n");
}

Test(log_format, maps_apache_directives_to_column_names)
{
    expect_columns(
        make_log_format_scan("%v:%p %l %t %{X-Request-Id}i %{Location}o %D %{ms}T %O %a %h", nullptr), "x\n",
        "server_name,server_port,remote_logname,time_local,http_x_request_id,sent_http_location,"
        "request_time_us,request_time_ms,bytes_sent,remote_addr,remote_addr_2,time,bytes,vhost");
}

Test(log_format, known_variables_can_contain_their_delimiter)
{
    expect_rows(
        make_log_format_scan("$time_local $upstream_addr $request $status", "time,upstream_addr,path"),
        "05/Mar/2025:09:00:00 +0100 a:1, b:2 : c GET /x HTTP/1.1 200\n"
        "05/Mar/2025:09:00:00 +0100 - - 400\n",
        "05/Mar/2025:09:00:00 +0100|a:1, b:2 : c|/x\n"
        "05/Mar/2025:09:00:00 +0100|~|~\n");
}

Test(log_format, splits_adjacent_variables)
{
    expect_rows(make_log_format_scan("$host$uri$is_args$args $status", "vhost,path,query"),
                "h/a/b?c=/d 200\n"
                "h/a 200\n",
                "h|/a/b|c=/d\n"
                "h|/a|~\n");
    expect_rows(make_log_format_scan("%m %U%q", "method,path,query"), "GET /a?b\n", "GET|/a|b\n");
    expect_rows(make_log_format_scan("$a$b", nullptr), "x\n",
                "?--log-format: no delimiter separates the variables a and b\n");
}

Test(log_format, normalizes_times_to_iso8601)
{
    expect_rows(make_log_format_scan("$msec $status", "time"),
                "1741165200.250 200\n"
                "soon 200\n",
                "2025-03-05T09:00:00.25Z\n"
                "soon\n");
    expect_rows(make_log_format_scan("%{%d.%m.%Y %T}t.%{msec_frac}t %{%z}t %h", "time,remote_addr"),
                "05.03.2025 10:00:00.500 +0100 h\n", "2025-03-05T09:00:00.5Z|h\n");
}

Test(log_format, time_directives_follow_apache_semantics)
{
    static const char *const cases[][3] = {
        {"%{end}t %s", "[05/Mar/2025:09:00:00 +0000] 200\n", "05/Mar/2025:09:00:00 +0000\n"},
        {"%{sec}t.%{usec_frac}t %s", "1741165200.000250 200\n", "2025-03-05T09:00:00.00025Z\n"},
        {"%{msec_frac}t %{sec}t %s", "250 1741165200 200\n", "2025-03-05T09:00:00Z\n"},
        {"%{%c}t %s", "Wed Mar  5 09:00:00 2025 200\n", "2025-03-05T09:00:00Z\n"},
        {"%{%c}t %s", "Sat Mar 15 09:00:00 2025 200\n", "2025-03-15T09:00:00Z\n"},
        {"%{begin:%x %r}t %s", "03/05/25 09:00:00 PM 200\n", "2025-03-05T21:00:00Z\n"},
    };
    for (size_t i = 0; i < countof(cases); i++)
        expect_rows(make_log_format_scan(cases[i][0], "time"), cases[i][1], cases[i][2]);
}

Test(log_format, parses_ipv6_address_before_port)
{
    const char *lines = "2001:db8::1:443 09:00\n::ffff:192.0.2.7:80 09:00\n192.0.2.7:80 09:00\n";
    const char *expected_rows = "2001:db8::1|443\n::ffff:192.0.2.7|80\n192.0.2.7|80\n";
    expect_rows(make_log_format_scan("$remote_addr:$remote_port $at", "remote_addr,remote_port"), lines,
                expected_rows);
    expect_rows(make_log_format_scan("%a:%{remote}p %{At}i", "remote_addr,port_remote"), lines,
                expected_rows);
}

Test(log_format, escape_none_preserves_backslashes)
{
    expect_rows(make_log_format_scan("log_format raw escape=none '\"$a\" $b';", nullptr),
                "\"C:\\new\\\" \\x41\n", "C:\\new\\|\\x41\n");
}

Test(log_format, mismatch_error_names_the_failing_part)
{
    expect_rows(make_log_format_scan("<$status \"$a\"", "a"),
                "200 \"x\"\n"
                "<ok \"x\"\n"
                "<200 \"x\n"
                "<200 \"x\" y\n",
                "!the line does not match --log-format: it does not start with \"<\"\n"
                "!the line does not match --log-format: it has no number for \"status\"\n"
                "!the line does not match --log-format: it lacks the text that follows \"a\"\n"
                "!the line does not match --log-format: it has the trailing text \" y\"\n");
    expect_rows(make_log_format_scan("%h %J", nullptr), "x\n",
                "?--log-format: %J is not an Apache LogFormat directive\n");
    expect_rows(make_log_format_scan("combined", nullptr), "x\n",
                "?--log-format has no $variable and no %directive\n");
}
