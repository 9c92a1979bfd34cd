/* The rows of the vendors' log formats, for generate.c. In a template, % and a letter is a random field. */
#pragma once

#define VENDOR_LOGS(ROW)                                                                                     \
    ROW(haproxy, "haproxy",                                                                                  \
        "%Y lb1 haproxy[812]: %a:%n [%L.120] web~ %w/s1 0/0/1/%n/%n %s %n - - ---- 40/40/3/1/0 0/0 "         \
        "\"%r\"\n")                                                                                          \
    ROW(s3, "s3",                                                                                            \
        "%x%x%x%x shop-files [%L +0000] %a - %x REST.GET.OBJECT %w.png \"%r\" %s - %n %n 12 11 \"-\" "       \
        "\"%u\" - %x%x%x= SigV4 TLS_AES_128_GCM_SHA256 AuthHeader shop-files.example.com TLSv1.3 - -\n")     \
    ROW(vpc, "vpc", "2 000000000001 eni-%x %a %a %n 443 6 %n %n 1709251200 1709251260 ACCEPT OK\n")          \
    ROW(nlb, "nlb",                                                                                          \
        "tls 2.0 %I net/shop/%x %x %a:%n 10.0.0.1:443 %n 2 %n %n - "                                         \
        "arn:aws:acm:eu-west-1:000000000001:certificate/%x - ECDHE-RSA-AES128-SHA tlsv12 - %w.example.com "  \
        "- - - %I\n")                                                                                        \
    ROW(envoy, "envoy",                                                                                      \
        "[%I.310Z] \"%r\" %s - 0 %n %n 3 \"%a\" \"%u\" \"%x%x\" \"%w.example.com\" \"10.0.2.1:80\"\n")       \
    ROW(ingress_nginx, "ingress-nginx",                                                                      \
        "%a - - [%L +0000] \"%r\" %s %n \"-\" \"%u\" 480 0.004 [shop-%w-80] [] 10.0.2.1:80 %n 0.003 %s "     \
        "%x%x\n")                                                                                            \
    ROW(nginx_error, "nginx-error",                                                                          \
        "%N [error] 7#7: *%n connect() failed (111: Connection refused) while connecting to upstream, "      \
        "client: %a, server: %w, request: \"%r\", upstream: \"http://10.0.2.1:80/\", host: "                 \
        "\"example.com\"\n")                                                                                 \
    ROW(pgcsv, "pgcsv",                                                                                      \
        "%P.250 UTC,\"%w\",\"shop\",%n,\"%a:%n\",%x,4,\"SELECT\",%P UTC,3/7,0,LOG,00000,\"duration: %n.5 "   \
        "ms  statement: select * from \"\"%w\"\" where id = %n\",,,,,,,,,\"psql\",\"client backend\",,0\n")

static void print_template_field(char code)
{
    static const char *const time_formats[128] = {
        ['I'] = ISO_TIME, ['L'] = "%d/%b/%Y:%T", ['N'] = "%Y/%m/%d %T", ['P'] = "%F %T", ['Y'] = "%b %e %T"};
    switch (code) {
    case 'a':
        print_client_address("");
        break;
    case 'n':
        print_number("", draw_zipf(60000), 1);
        break;
    case 'r':
        print_text(CHOOSE_UNIFORM(methods));
        print_url_path(" ");
        print_text(" HTTP/1.1");
        break;
    case 's':
        print_text(CHOOSE_ZIPF(statuses));
        break;
    case 'u':
        print_text(CHOOSE_ZIPF(user_agents));
        break;
    case 'w':
        print_text(CHOOSE_UNIFORM(services));
        break;
    case 'x':
        print_hex("", draw_u64(), 16);
        break;
    default:
        print_time(time_formats[(size_t)code], get_row_time(7));
    }
}

static void print_template(const char *template)
{
    for (; *template; template ++)
        if (*template == '%')
            print_template_field(*++template);
        else
            putchar_unlocked(*template);
}

#define DEFINE_VENDOR_LOG_PRINTER(id, name, template)                                                        \
    static void print_##id##_row(void)                                                                       \
    {                                                                                                        \
        print_template(template);                                                                            \
    }
VENDOR_LOGS(DEFINE_VENDOR_LOG_PRINTER)

#define VENDOR_LOG_DATASET(id, name, template) {name, print_##id##_row, .header = nullptr},
