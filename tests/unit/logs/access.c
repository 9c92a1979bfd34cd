#include "tests/unit/logs/harness.h"

#include "tests/unit/random.h"

static test_scan make_access_scan(const char *names)
{
    return (test_scan){.options.format = FORMAT_ACCESS, .projection = names};
}

Test(access, parses_vhost_address_and_user)
{
    expect_rows(make_access_scan("vhost,remote_addr,remote_user"),
                "::1 - - [05/Mar/2025:09:00:00 +0000] \"-\" 400 0\n"
                "a.example:80 ::1 - kim [05/Mar/2025:09:00:00 +0000] \"-\" 400 0\n"
                "::1 - kim lee [05/Mar/2025:09:00:00 +0000] \"-\" 400 0\n"
                "::1, ::2 - - [05/Mar/2025:09:00:00 +0000] \"-\" 400 0\n"
                "Mar 5 09:00:00 web nginx: ::1 - - [05/Mar/2025:09:00:00 +0000] \"-\" 400 0\n",
                "~|::1|~\n"
                "a.example:80|::1|kim\n"
                "~|::1|kim lee\n"
                "~|::1, ::2|~\n"
                "!not an access log line: it does not start with a client, an identity and a user\n");
}

Test(access, splits_only_http_requests)
{
    expect_rows(make_access_scan("method,path,query,protocol"),
                "h - - [05/Mar/2025:09:00:00 +0000] \"GET /a?b?c HTTP/1.1\" 200 1\n"
                "h - - [05/Mar/2025:09:00:00 +0000] \"M-SEARCH /a b? HTTP/2\" 200 1\n"
                "h - - [05/Mar/2025:09:00:00 +0000] \"GET /\\\"\\x41\\\\ HTTP/1.0\" 200 1\n"
                "h - - [05/Mar/2025:09:00:00 +0000] \"GET /\"x\" HTTP/1.0\" 200 1\n"
                "h - - [05/Mar/2025:09:00:00 +0000] \"GET /old\" 200 1\n"
                "h - - [05/Mar/2025:09:00:00 +0000] \"OPTIONS / RTSP/1.0\" 200 1\n"
                "h - - [05/Mar/2025:09:00:00 +0000] \"\" 200 1\n",
                "GET|/a|b?c|HTTP/1.1\n"
                "M-SEARCH|/a b||HTTP/2\n"
                "GET|/\"A\\|~|HTTP/1.0\n"
                "GET|/\"x\"|~|HTTP/1.0\n"
                "GET|/old|~|~\n"
                "~|~|~|~\n"
                "~|~|~|~\n");
}

Test(access, accepts_truncated_or_extra_trailing_fields)
{
    expect_rows(make_access_scan("status,bytes,referer,user_agent,STATUS"),
                "h - - [05/Mar/2025:09:00:00 +0000] \"-\" 304 -\r\n"
                "h - - [05/Mar/2025:09:00:00 +0000] \"-\" 200 5 \"-\" \"a \\\"b\\\"\" 0.1 \"x\"\n"
                "h - - [05/Mar/2025:09:00:00 +0000] \"-\" 200 5 \"/from\" \"cur\n"
                "h - - [05/Mar/2025:09:00:00 +0000] \"-\" 200 5 1200\n"
                "h - - [05/Mar/2025:09:00:00 +0000] \"-\" 200\n"
                "h - - [05/Mar/2025:09:00:00 +0000] \"-\" 200 5x\n",
                "304|~|~|~|304\n"
                "200|5|~|a \"b\"|200\n"
                "200|5|/from|cur|200\n"
                "200|5|~|~|200\n"
                "!not an access log line: no status and size follow the request\n"
                "!not an access log line: no status and size follow the request\n");
}

Test(access, kernel_matches_scalar_parser)
{
    static const char *const samples[] = {
        "192.0.2.1 - - [05/Mar/2025:09:00:00 +0000] \"GET /a/b?c=d HTTP/1.1\" 200 5120 "
        "\"https://example.com/\" \"Agent/1.0 (x; y)\"",
        "shop.example:443 2001:db8:1:2:3:4:5:6 - kim [05/Mar/2025:09:00:00 +0000] \"POST / HTTP/2.0\" 304 -",
        "\357\273\277h - - [05/Mar/2025:09:00:00 +0000] \"GET "
        "/long/long/long/long/long/long/long/long/long/long/long/long/?q HTTP/1.1\" 404 0 \"-\" \"-\" 7",
        "h - - [05/Mar/2025:09:00:00 +0000] \"\\x16\\x03\" 400 9 \"-\" \"a\\\"b\"",
        "h - - [2025-03-05T09:00:00+00:00] \"-\" 408 0",
    };
    static const char *const projections[] = {nullptr, "", "path,status,bytes", "user_agent,query"};
    for (uint64_t iteration = 0; iteration < 16; iteration++) {
        uint64_t seed = iteration;
        sumac_buffer lines = {};
        for (size_t i = 0; i < 4000; i++)
            append_mutated(&lines, text_from_string(RANDOM_ITEM(&seed, samples)), "\"\\[] ?-,/09Aa\r\xff",
                           &seed);
        test_scan scan = make_access_scan(projections[iteration % countof(projections)]);
        scan.capacity = 1 + random_next_below(&seed, 400);
        cr_expect_gt(expect_kernel_matches_parser(scan, buffer_get_text(&lines)), 2500);
        buffer_free(&lines);
    }
}
