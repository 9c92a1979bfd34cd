/* Writes one benchmark dataset to stdout. Usage: bench-generate SHAPE ROWS SEED. */
#include "tests/bench/generator.h"

#include <stdlib.h>

constexpr int SECONDS_PER_DAY = 86400;
constexpr int WEEK_COUNT = 52;
constexpr int METRIC_COLUMN_COUNT = 200;
#define ISO_TIME "%Y-%m-%dT%H:%M:%S"

static uint64_t row_index, row_count;

/*
 * Returns the current row's time in seconds. Log rows are in time order, spread evenly over `day_count` days.
 */
static uint64_t get_row_time(uint64_t day_count)
{
    return row_index * day_count * SECONDS_PER_DAY / row_count;
}

static const char *const words[] = {"gift",   "express", "repeat", "fragile", "invoice", "pickup",
                                    "bundle", "trial",   "return", "weekend", "loyalty", "bulk"};
static const char *const methods[] = {"GET", "GET", "GET", "POST", "PUT", "DELETE"};
static const char *const statuses[] = {"200", "200", "200", "200", "304", "404", "302", "301", "500", "403"};
static const char *const levels[] = {"info", "info", "debug", "warn", "error"};
static const char *const services[] = {"gateway",  "catalog",   "search",  "auth",     "cart",  "checkout",
                                       "payments", "inventory", "reviews", "shipping", "email", "recommend"};
static const char *const user_agents[] = {
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/122.0.0.0 "
    "Safari/537.36",
    "Mozilla/5.0 (iPhone; CPU iPhone OS 17_3 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) "
    "Mobile/15E148",
    "Mozilla/5.0 (X11; Linux x86_64; rv:123.0) Gecko/20100101 Firefox/123.0",
    "Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/605.1.15 Version/17.3 Safari/605.1.15",
    "Mozilla/5.0 (compatible; ExampleBot/2.1; +https://example.com/bot.html)",
    "curl/8.5.0"};

static void print_url_path(const char *prefix)
{
    uint64_t page = draw_zipf(50000);
    print_text(prefix);
    print_text("/");
    print_text(services[page % countof(services)]);
    print_text("/");
    print_text(words[page / 12 % countof(words)]);
    print_number("/", page, 1);
}

static void print_client_address(const char *prefix)
{
    uint64_t client = mix_bits(draw_zipf(300000));
    print_number(prefix, 11 + client % 200, 1);
    for (int shift = 16; shift < 64; shift += 16)
        print_number(".", client >> shift & 255, 1);
}

static void print_words(const char *prefix, uint64_t count)
{
    for (uint64_t i = 0; i < count; i++) {
        print_text(i ? " " : prefix);
        print_text(CHOOSE_UNIFORM(words));
    }
}

static void print_prefixed(const char *prefix, const char *text)
{
    print_text(prefix);
    print_text(text);
}

/* Tables */

static void print_h2o_row(void)
{
    uint64_t high_cardinality = MAX(row_count / 100, 1);
    print_number("id", 1 + draw_below(100), 3);
    print_number(",id", 1 + draw_below(100), 3);
    print_number(",id", 1 + draw_below(high_cardinality), 10);
    print_number(",", 1 + draw_below(100), 1);
    print_number(",", 1 + draw_below(100), 1);
    print_number(",", 1 + draw_below(high_cardinality), 1);
    print_number(",", 1 + draw_below(5), 1);
    print_number(",", 1 + draw_below(15), 1);
    print_decimal(",", draw_below(100000000), 6);
    print_text("\n");
}

static void print_station_row(void)
{
    uint64_t station = draw_below(413), hash = mix_bits(station);
    uint64_t length = station % 20 ? 3 + hash % 7 + (hash >> 8) % 6 : 13 + station / 20 % 11;
    putchar_unlocked((int)('A' + station % 26));
    putchar_unlocked((int)('a' + station / 26));
    for (uint64_t i = 2; i < length; i++)
        putchar_unlocked((int)('a' + (mix_bits(hash + i) >> 32) % 26));
    int64_t tenths =
        (int64_t)((hash >> 16) % 300 + draw_below(200) + draw_below(200) + draw_below(200)) - 300;
    print_decimal(tenths < 0 ? ";-" : ";", (uint64_t)llabs(tenths), 1);
    print_text("\n");
}

static void print_sale(const char *quote, const char *separator, const char *line_end)
{
    static const char *const channels[] = {"online", "store", "phone", "partner"};
    static const char *const payments[] = {"card", "transfer", "wallet", "cash", "voucher"};
    uint64_t country = draw_zipf(60), sku = draw_zipf(20000), units = 1 + draw_zipf(12);
    print_number(quote, 10000000 + row_index, 1);
    print_text(separator);
    print_time("%Y-%m-%d", draw_below(730) * SECONDS_PER_DAY);
    print_prefixed(separator, (char[]){(char)('A' + country % 23), (char)('D' + country % 19), 0});
    print_prefixed(separator, CHOOSE_ZIPF(channels));
    print_prefixed(separator, CHOOSE_ZIPF(payments));
    print_text(separator);
    print_number("SKU-", sku * 7919 % 20000, 5);
    print_text(separator);
    print_number("C", draw_below(1500000), 7);
    print_number(separator, units, 1);
    print_decimal(separator, units * (199 + (mix_bits(sku) >> 32) % 20000), 2);
    print_text(separator);
    if (draw_bool(20)) {
        print_words(*quote ? "" : "\"", 2);
        print_words(draw_bool(50) ? ", " : "\n", 2);
        print_text(draw_bool(10) ? " \"\"urgent\"\"\"" : "\"");
    } else {
        print_words("", draw_below(5));
        print_text(quote);
    }
    print_text(line_end);
}

static void print_sales_row(void)
{
    print_sale("", ",", "\n");
}

static void print_ledger_row(void)
{
    static const char *const regions[] = {"Northeast", "South", "Midwest", "West", "Pacific"};
    uint64_t cents = 100 + draw_below(500000), thousands = cents / 100000;
    print_number("", 1000000 + row_index, 1);
    print_time(",%m/%d/%Y", draw_below(730) * SECONDS_PER_DAY);
    print_prefixed(",", CHOOSE_UNIFORM(regions));
    if (thousands) {
        print_number(",\"$", thousands, 1);
        print_number(",", cents / 100 % 1000, 3);
    } else {
        print_number(",$", cents / 100, 1);
    }
    print_number(".", cents % 100, 2);
    print_text(thousands ? "\"\n" : "\n");
}

static void print_sales_crlf_row(void)
{
    print_sale("", ",", "\r\n");
}

static void print_sales_quoted_row(void)
{
    print_sale("\"", "\",\"", "\n");
}

static void print_wide_row(void)
{
    print_number("store", row_index, 6);
    for (int week = 0; week < WEEK_COUNT; week++)
        print_number(",", draw_below(4500), 1);
    print_text("\n");
}

static void print_many_columns_row(void)
{
    print_number("team", draw_below(500), 1);
    for (int column = 0; column < METRIC_COLUMN_COUNT; column++)
        print_number(",", draw_below(2000), 1);
    print_text("\n");
}

static void print_visit_row(void)
{
    static const char *const cities[] = {"東京都", "São Paulo", "Москва", "München", "القاهرة",
                                         "서울",   "Αθήνα",     "Kraków", "Hà Nội",  "मुंबई"};
    static const char *const devices[] = {"phone", "desktop", "tablet", "tv"};
    uint64_t page = draw_below(100000);
    print_time(ISO_TIME "Z", get_row_time(90));
    print_number(",s", row_index / 12, 8);
    print_number(",u", draw_zipf(1000000), 1);
    print_prefixed(",https://shop.example.com/", services[page % countof(services)]);
    print_prefixed("/collections/", words[page / 12 % countof(words)]);
    print_hex("/items/", mix_bits(page), 16);
    print_number("?utm_campaign=c", page % 300, 1);
    print_prefixed(",", CHOOSE_UNIFORM(cities));
    print_number(" ", draw_below(200), 1);
    print_prefixed(",", CHOOSE_ZIPF(devices));
    print_number(",", 5 + draw_zipf(5000), 1);
    print_decimal(",", 100 + draw_below(30000), 2);
    print_number(",", 1 + draw_below(9), 1);
    print_decimal(",", draw_below(30), 2);
    print_text("\n");
}

static void print_float_row(void)
{
    print_number("sensor", draw_below(1000), 1);
    printf(",%.17g", draw_fraction());
    printf(",%.17g", draw_fraction() * 2000 - 500);
    printf(",%.17g\n", exp(draw_fraction() * 20 - 12));
}

static void print_sparse_row(void)
{
    if (draw_bool(70))
        print_number("site", draw_below(300), 1);
    for (int column = 0; column < 12; column++) {
        print_text(",");
        if (draw_bool(15))
            print_decimal("", draw_below(100000), 2);
    }
    print_text("\n");
}

/* JSON Lines */

constexpr size_t EVENT_MEMBER_COUNT = 8;

static void print_event_member(uint64_t member_index)
{
    switch (member_index) {
    case 0:
        print_time("\"time\":\"" ISO_TIME, get_row_time(7));
        print_number(".", draw_below(1000), 3);
        print_text("Z\"");
        break;
    case 1:
        print_prefixed("\"level\":\"", CHOOSE_ZIPF(levels));
        print_text("\"");
        break;
    case 2:
        print_prefixed("\"service\":\"", CHOOSE_ZIPF(services));
        print_text("\"");
        break;
    case 3:
        print_number("\"host\":\"node-", draw_below(64), 2);
        print_text("\"");
        break;
    case 4:
        print_hex("\"trace\":\"", draw_u64(), 16);
        print_text("\"");
        break;
    case 5:
        print_number("\"user_id\":", draw_zipf(1000000), 1);
        break;
    case 6:
        print_prefixed("\"http\":{\"method\":\"", CHOOSE_UNIFORM(methods));
        print_url_path("\",\"path\":\"");
        print_prefixed("\",\"status\":", CHOOSE_ZIPF(statuses));
        print_decimal(",\"ms\":", 50 + draw_zipf(300000), 2);
        print_text("}");
        break;
    default:
        print_words("\"message\":\"", 3 + draw_below(4));
        print_text(draw_bool(10) ? " \\\"caf\\u00e9\\\"\\n\"" : "\"");
    }
}

static void print_event(bool is_shuffled)
{
    uint64_t order[EVENT_MEMBER_COUNT] = {};
    for (uint64_t i = 0; i < EVENT_MEMBER_COUNT; i++) {
        uint64_t index = is_shuffled ? draw_below(i + 1) : i;
        order[i] = order[index];
        order[index] = i;
    }
    for (size_t i = 0; i < EVENT_MEMBER_COUNT; i++) {
        print_text(i ? "," : "{");
        print_event_member(order[i]);
    }
    print_text("}\n");
}

static void print_event_row(void)
{
    print_event(false);
}

static void print_shuffled_event_row(void)
{
    print_event(true);
}

static void print_nested_event_row(void)
{
    print_hex("{\"id\":\"", draw_u64(), 16);
    print_prefixed("\",\"resource\":{\"cloud\":{\"cluster\":{\"pod\":{\"labels\":{\"app\":\"",
                   CHOOSE_UNIFORM(services));
    print_number("\",\"revision\":", draw_below(40), 1);
    print_text("}}}}},\"steps\":[");
    for (uint64_t step_count = draw_below(4); step_count > 0; step_count--) {
        print_prefixed("{\"name\":\"", CHOOSE_UNIFORM(words));
        print_number("\",\"tries\":[1,", draw_below(9), 1);
        print_text(step_count > 1 ? "]}," : "]}");
    }
    print_number("],\"span\":{\"request\":{\"upstream\":{\"timing\":{\"queued\":", draw_below(50), 1);
    print_decimal(",\"ms\":", draw_zipf(100000), 1);
    print_text("}}}}}\n");
}

/* Logs */

static void print_combined_log_fields(void)
{
    print_client_address("");
    print_time(" - - [%d/%b/%Y:%H:%M:%S +0000] \"", get_row_time(7));
    print_text(CHOOSE_UNIFORM(methods));
    print_url_path(" ");
    if (draw_bool(25))
        print_number("?page=", draw_below(50), 1);
    print_prefixed(" HTTP/1.1\" ", CHOOSE_ZIPF(statuses));
    print_number(" ", 200 + draw_below(60000), 1);
    if (draw_bool(72))
        print_url_path(" \"https://www.example.com");
    else
        print_text(" \"-");
    print_prefixed("\" \"", CHOOSE_ZIPF(user_agents));
    print_text("\"");
}

static void print_access_log_row(void)
{
    print_combined_log_fields();
    print_text("\n");
}

static void print_timed_log_row(void)
{
    print_combined_log_fields();
    print_decimal(" rt=", draw_zipf(5000), 3);
    print_text("\n");
}

static void print_logfmt_row(void)
{
    print_time("time=" ISO_TIME "Z", get_row_time(7));
    print_prefixed(" level=", CHOOSE_ZIPF(levels));
    print_prefixed(" service=", CHOOSE_ZIPF(services));
    print_url_path(" path=");
    print_prefixed(" status=", CHOOSE_ZIPF(statuses));
    print_decimal(" ms=", draw_zipf(300000), 2);
    print_words(" msg=\"", 3 + draw_below(5));
    print_text("\"\n");
}

static void print_syslog_3164_row(void)
{
    print_time("%b %e %H:%M:%S", get_row_time(7));
    print_number(" node-", draw_below(64), 2);
    print_prefixed(" ", CHOOSE_ZIPF(services));
    print_number("[", 300 + draw_below(30000), 1);
    print_words("]: ", 5 + draw_below(10));
    print_text("\n");
}

static void print_syslog_5424_row(void)
{
    print_number("<", 24 + draw_below(8), 1);
    print_time(">1 " ISO_TIME "Z", get_row_time(7));
    print_number(" node-", draw_below(64), 2);
    print_prefixed(" ", CHOOSE_ZIPF(services));
    print_number(" ", 300 + draw_below(30000), 1);
    print_words(" - - ", 5 + draw_below(10));
    print_text("\n");
}

static void print_w3c_row(void)
{
    print_time("%Y-%m-%d %H:%M:%S", get_row_time(7));
    print_client_address(" ");
    print_prefixed(" ", CHOOSE_UNIFORM(methods));
    print_url_path(" ");
    print_prefixed(" - Mozilla/5.0+(Windows+NT+10.0;+Win64;+x64) ", CHOOSE_ZIPF(statuses));
    print_number(" ", draw_below(60000), 1);
    print_number(" ", draw_zipf(5000), 1);
    print_text("\r\n");
}

static void print_alb_row(void)
{
    const char *status = CHOOSE_ZIPF(statuses);
    print_time("https " ISO_TIME, get_row_time(7));
    print_number(".", draw_below(1000000), 6);
    print_client_address("Z app/shop/3f9d2c71b0a45e68 ");
    print_number(":", 1024 + draw_below(60000), 1);
    print_decimal(" 192.0.2.7:80 0.001 ", draw_zipf(5000), 3);
    printf(" 0.000 %s %s", status, status);
    print_number(" ", draw_below(900), 1);
    print_number(" ", draw_below(60000), 1);
    print_url_path(" \"GET https://www.example.com:443");
    print_prefixed(" HTTP/2.0\" \"", CHOOSE_ZIPF(user_agents));
    print_text("\" TLS_AES_128_GCM_SHA256 TLSv1.3 "
               "arn:aws:elasticloadbalancing:eu-west-1:000000000000:targetgroup/shop/8b1e6a0c47d2f935");
    print_hex(" \"Root=1-65e11a80-", draw_u64(), 16);
    print_time("\" \"www.example.com\" \"-\" 0 " ISO_TIME ".000000Z", get_row_time(7));
    printf(" \"forward\" \"-\" \"-\" \"192.0.2.7:80\" \"%s\" \"-\" \"-\"\n", status);
}

#define SALES_HEADER "order_id,order_date,country,channel,payment,sku,customer,units,total,note"

static void print_docker_row(void)
{
    print_text("{\"log\":\"");
    is_inside_json_string = true;
    print_event(false);
    is_inside_json_string = false;
    print_time("\",\"stream\":\"stdout\",\"time\":\"" ISO_TIME, get_row_time(7));
    print_number(".", draw_below(1000000000), 9);
    print_text("Z\"}\n");
}

static void print_cri_row(void)
{
    print_time(ISO_TIME, get_row_time(7));
    print_number(".", draw_below(1000000000), 9);
    print_text("Z stdout F ");
    print_event(false);
}

static void print_order_row(void)
{
    print_number("{\"id\":", row_index, 1);
    print_number(",\"customer\":\"c", draw_zipf(1500000), 7);
    print_prefixed("\",\"channel\":\"", CHOOSE_UNIFORM(words));
    for (uint64_t i = 0, count = 1 + draw_below(6); i < count; i++) {
        print_number(i ? "},{\"sku\":\"S" : "\",\"items\":[{\"sku\":\"S", draw_zipf(20000), 5);
        print_number("\",\"qty\":", 1 + draw_below(9), 1);
    }
    print_text("}]}\n");
}

#include "tests/bench/vendor_logs.h"

#include "tests/bench/join_inputs.h"
#include "tests/bench/trip_inputs.h"

typedef struct {
    const char *name;
    void (*print_row)(void);
    const char *header;
    const char *series_prefix; /* prefix of additional header columns, numbered from 1 */
    uint64_t series_length;
} dataset_spec;

static const dataset_spec datasets[] = {
    {"h2o", print_h2o_row, .header = "id1,id2,id3,id4,id5,id6,v1,v2,v3"},
    {"stations", print_station_row, .header = "station;celsius"},
    {"sales", print_sales_row, .header = SALES_HEADER},
    {"ledger", print_ledger_row, .header = "entry,posted,region,amount"},
    {"sales-crlf", print_sales_crlf_row, .header = SALES_HEADER "\r"},
    {"sales-quoted", print_sales_quoted_row, .header = SALES_HEADER},
    {"wide", print_wide_row, "store", ",w", WEEK_COUNT},
    {"many-columns", print_many_columns_row, "team", ",m", METRIC_COLUMN_COUNT},
    {"visits", print_visit_row, .header = "time,session,visitor,url,city,device,ms,price,units,discount"},
    {"floats", print_float_row, .header = "sensor,x,y,z"},
    {"sparse", print_sparse_row, "site", ",m", 12},
    {"events", print_event_row, .header = nullptr},
    {"shuffled-events", print_shuffled_event_row, .header = nullptr},
    {"deep-events", print_nested_event_row, .header = nullptr},
    {"access", print_access_log_row, .header = nullptr},
    {"timed", print_timed_log_row, .header = nullptr},
    {"logfmt", print_logfmt_row, .header = nullptr},
    {"syslog-3164", print_syslog_3164_row, .header = nullptr},
    {"syslog-5424", print_syslog_5424_row, .header = nullptr},
    {"w3c", print_w3c_row,
     .header = "#Version: 1.0\r\n#Fields: date time c-ip cs-method cs-uri-stem cs-uri-query cs(User-Agent) "
               "sc-status sc-bytes time-taken\r"},
    {"alb", print_alb_row, .header = nullptr},
    {"trips", print_trip_row, .header = "trip,time,driver,rider,zone,payment,km,fare,took,tip,remark"},
    {"drivers", print_driver_row, .header = "driver,fleet,rating"},
    {"zones", print_zone_row, .header = "zone,borough"},
    {"products", print_product_row, .header = "sku,brand,cost"},
    {"customers", print_customer_row, .header = "customer,segment"},
    {"networks", print_network_row, .header = "cidr,owner"},
    {"docker", print_docker_row, .header = nullptr},
    {"cri", print_cri_row, .header = nullptr},
    {"order-lists", print_order_row, .header = nullptr},
    VENDOR_LOGS(VENDOR_LOG_DATASET)};

static void print_dataset(const dataset_spec *dataset)
{
    static char buffer[MIB];
    setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
    if (dataset->header) {
        print_text(dataset->header);
        for (uint64_t i = 1; i <= dataset->series_length; i++)
            print_number(dataset->series_prefix, i, 1);
        print_text("\n");
    }
    for (row_index = 0; row_index < row_count; row_index++)
        dataset->print_row();
}

int main(int argc, char **argv)
{
    for (size_t i = 0; argc == 4 && i < countof(datasets); i++) {
        if (strcmp(argv[1], datasets[i].name) != 0)
            continue;
        row_count = strtoull(argv[2], nullptr, 10);
        rng_state = mix_bits(strtoull(argv[3], nullptr, 10));
        print_dataset(&datasets[i]);
        return fflush(stdout) != 0 || ferror(stdout);
    }
    fputs("usage: bench-generate SHAPE ROWS SEED\n", stderr);
    return 2;
}
