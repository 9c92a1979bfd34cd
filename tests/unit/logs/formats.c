#include "tests/unit/logs/harness.h"

#include "tests/unit/random.h"

static test_scan make_scan(sumac_format format, const char *names)
{
    return (test_scan){.options = {.format = format, .year = 2025}, .projection = names};
}

Test(logfmt, parses_pairs_into_cells)
{
    expect_rows(make_scan(FORMAT_LOGFMT, "a,b.c,ok"),
                "a=1 b.c=\"x \\\"y\\\"\\n=z\" ok\n"
                "  b.c=u=v\ta= a=2\r\n"
                "a= b.c=\"\"\n"
                "a=\"open\n"
                "just words\n",
                "1|x \"y\"\n"
                "=z|true\n"
                "2|u=v|~\n"
                "~||~\n"
                "!not a logfmt line: a quoted value has no closing quote\n"
                "!not a logfmt line: it has no key=value\n");
    expect_columns(make_scan(FORMAT_LOGFMT, nullptr),
                   "b=1 word a=2\n"
                   "c=3 b=4\n",
                   "b,a,c");
}

Test(syslog, all_variants_yield_the_same_columns)
{
    expect_rows(make_scan(FORMAT_SYSLOG, nullptr),
                "Mar  5 09:00:01 web sshd[31]: a: b\n"
                "<11>Dec 15 09:00:01 web last message repeated\n"
                "Jan 5 09:00:01.5 cron: run\n"
                "2024-03-05T09:00:01+01:00 web postfix/smtpd[7]:\n"
                "<165>1 2024-03-05T09:00:01Z web app - ID7 [a x=\"]\\\"\" y=\"2\"][b] \357\273\277hi\n"
                "<0>1 - - - - - -\n"
                "<14>1 - web app - - [open\n",
                "2025-03-05T09:00:01|web|sshd|31|~|a: b\n"
                "2025-12-15T09:00:01|web|~|~|err|last message repeated\n"
                "2025-01-05T09:00:01.5|~|cron|~|~|run\n"
                "2024-03-05T09:00:01+01:00|web|postfix/smtpd|7|~|~\n"
                "2024-03-05T09:00:01Z|web|app|~|notice|hi\n"
                "~|~|~|~|emerg|~\n"
                "!not a syslog line: it follows neither RFC 3164 nor RFC 5424\n");
}

Test(syslog, requires_year_only_if_time_is_projected)
{
    expect_rows((test_scan){.options.format = FORMAT_SYSLOG, .projection = "host"},
                "Mar  5 09:00:01 web a: b\n", "web\n");
    expect_rows((test_scan){.options.format = FORMAT_SYSLOG, .projection = "time"},
                "Mar  5 09:00:01 web a: b\n",
                "!!column \"time\" needs --year: this syslog's times have no year\n");
}

Test(w3c, applies_each_fields_directive)
{
    expect_rows(make_scan(FORMAT_W3C, "time,cs(Agent),n"),
                "#Time Format: UTC\n"
                "#Fields: date time cs(Agent) n\n"
                "2025-03-05 09:00:00 a+b - \n"
                "2025-03-05 09:00:01 \"a \"\"b\"\"\" 2\n"
                "2025-03-05\t09:00:02\t\"a b\t3\n"
                "2025-03-05 09:00:03 a\n"
                "#Time Format: Local\n"
                "#Fields: n time date\n"
                "4 09:00:04 2025-03-05\n",
                "2025-03-05T09:00:00Z|a+b|~\n"
                "2025-03-05T09:00:01Z|a \"b\"|2\n"
                "2025-03-05T09:00:02Z|\"a b|3\n"
                "!the line has 3 fields, but #Fields names 4\n"
                "2025-03-05T09:00:04|~|4\n");
}

Test(alb, uses_aws_field_names)
{
    expect_rows(make_scan(FORMAT_ALB, "client:port,client_ip,target_port,request_processing_time,target_"
                                      "processing_time,path,user_agent,trace_id"),
                "h2 2025-03-05T09:00:00.1Z app/a/1 192.0.2.1:5 - 0.001 -1 -1 502 - 10 20 \"GET "
                "https://a.example:443/p?q HTTP/2.0\" \"A \\\"b\\\" c\" - - arn \"Root=1\"\n"
                "2025-03-05T09:00:00.1Z app/a/1 192.0.2.1:5 - 0.001 -1 -1 502 - 10 20 \"GET "
                "https://a.example:443/p?q HTTP/2.0\" \"A \\\"b\\\" c\"\n"
                "h2 2025-03-05T09:00:00.1Z app/a/1 192.0.2.1:5 - 0.\n",
                "192.0.2.1:5|192.0.2.1|~|0.001|~|/p|A \"b\" c|Root=1\n"
                "192.0.2.1:5|192.0.2.1|~|0.001|~|/p|A \"b\" c|~\n"
                "!not a load balancer log line: it lacks some of the fields up to \"user_agent\"\n");
}

Test(regex, captures_named_groups_as_cells)
{
    expect_rows((test_scan){.options = {.format = FORMAT_REGEX,
                                        .pattern = "^(?<z>.)(-)(?:(?<n>\\d+)|#(?<n>\\w+))?(?<rest>.*)$"}},
                "é-12\r\n"
                "a-#b c\377!\n"
                "a-\n"
                "no\n",
                "é|12|~\n"
                "a|b| c\377!\n"
                "a|~|~\n"
                "!the line does not match --regex\n");
    expect_rows((test_scan){.options = {.format = FORMAT_REGEX, .pattern = "(a)"}}, "a\n",
                "?--regex has no named group\n");
    expect_rows((test_scan){.options = {.format = FORMAT_REGEX, .pattern = "(?<a>"}}, "a\n",
                "?--regex: missing closing parenthesis at offset 5\n");
}

static const struct {
    sumac_format format;
    const char *lines;
} samples[] = {
    {FORMAT_JSONL, "{\"a\":1}\n"},
    {FORMAT_JSONL, "\"cut\":1}\n{\"a\":1}\n"},
    {FORMAT_ACCESS, "h - - [05/Mar/2025:09:00:00 +0000] \"GET /?a=1 HTTP/1.1\" 200 1\n"},
    {FORMAT_ALB, "h2 2025-03-05T09:00:00.1Z app/a/1 192.0.2.1:5 - 0.001 -1 -1 502 - 10 20 \"GET "
                 "https://a.example:443/p?q HTTP/2.0\" \"A \\\"b\\\" c\"\n"},
    {FORMAT_SYSLOG, "Mar  5 09:00:01 web app: a=1 b=2\n"},
    {FORMAT_SYSLOG, "2025-03-05T09:00:01Z web app[1]: hi\n"},
    {FORMAT_LOGFMT, "at=info msg=\"a, b\" n=1\n"},
    {FORMAT_W3C, "#Version: 1.0\n#Fields: a b\n1 2\n"},
    {FORMAT_CSV, "id,json\n1,\"{\"\"a\"\":1}\"\n"},
    {FORMAT_CSV, "tags\na=1 b=2\na=3 b=4\n"},
    {FORMAT_CSV, "sep=;\na;b\n"},
    {FORMAT_CSV, "url,n\n/a?b=1,2\n/a?b=2,3\n"},
    {FORMAT_CSV, "[id],[name]\n1,a\n"},
    {FORMAT_CSV, "time\tnote\n2025-03-05T09:00:01Z\tsee this: x\n"},
    {FORMAT_CSV, "#id,n\n1,2\n"},
};

Test(formats, detects_each_format)
{
    for (size_t i = 0; i < countof(samples); i++)
        cr_expect_eq(detect_format(samples[i].lines), samples[i].format, "%s", samples[i].lines);
}

/* A line's result must not depend on batch boundaries. Under a sanitizer this also checks memory bounds. */
Test(formats, mutated_lines_parse_independently_of_batch_size)
{
    uint64_t seed = 1;
    sumac_buffer lines = {};
    for (size_t i = 0; i < 6000; i++) {
        sumac_text sample =
            text_from_string(i % 8 ? RANDOM_ITEM(&seed, samples).lines : "<14>1 - h a 1 - [x y=\"z\"] m\n");
        append_mutated(&lines, (sumac_text){sample.data, sample.len - 1}, "\"\\[] \t=:<>#-1\xff", &seed);
    }
    for (sumac_format format = FORMAT_JSONL; format < FORMAT_COUNT; format++) {
        test_scan scan = make_scan(format, nullptr);
        scan.sample = "#Fields: a b\n{\"a\":1}\na=1 msg=2\n";
        scan.options.pattern = format == FORMAT_REGEX ? "(?<a>\\w+) (?<b>.*)" : "%h %l %u %t \"%r\" %s %b";
        char *small_batch_output = scan_lines(scan, buffer_get_text(&lines));
        scan.capacity = BATCH_ROWS;
        char *large_batch_output = scan_lines(scan, buffer_get_text(&lines));
        cr_expect(small_batch_output[0] != '?' && strcmp(small_batch_output, large_batch_output) == 0, "%s",
                  input_format_get_name(format));
        free(small_batch_output);
        free(large_batch_output);
    }
    buffer_free(&lines);
}
