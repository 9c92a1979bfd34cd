/* The row generators of a taxi company's tables, for the mixed jobs. Part of generate.c. */
#pragma once

#include "tests/bench/generator.h"

constexpr uint64_t DRIVER_COUNT = 50'000;
constexpr uint64_t ZONE_COUNT = 260;

/* Trips are in order of time, over 30 days. `fare` and `took` have units. */
static void print_trip_row(void)
{
    static const char *const payments[] = {"card", "wallet", "cash", "voucher"};
    static const char *const remarks[] = {"", "airport transfer", "\"late, by ten minutes\"",
                                          "child seat requested"};
    uint64_t meters = 300 + draw_zipf(300) * 100 + draw_below(3000);
    print_number("", 7'000'000 + row_index, 1);
    print_time(",%Y-%m-%d %H:%M:%S", row_index * 30 * 86400 / row_count);
    print_number(",D", draw_below(DRIVER_COUNT), 5);
    print_hex(",", mix_bits(draw_zipf(900'000)), 12);
    print_number(",", 1 + draw_zipf(ZONE_COUNT), 1);
    print_prefixed(",", CHOOSE_ZIPF(payments));
    print_decimal(",", meters / 10, 2);
    print_decimal(",$", 250 + meters / 6 + draw_below(200), 2);
    print_number(",", 60 + meters / 8 + draw_below(400), 1);
    print_text("s,");
    if (draw_bool(70))
        print_decimal("", draw_below(900), 2);
    print_prefixed(",", CHOOSE_ZIPF(remarks));
    print_text("\n");
}

static void print_driver_row(void)
{
    print_number("D", row_index, 5);
    print_number(",fleet-", draw_zipf(120), 3);
    print_decimal(",", 30 + draw_below(21), 1);
    print_text("\n");
}

static void print_zone_row(void)
{
    static const char *const boroughs[] = {"Harbour",    "Old Town",  "Airport",
                                           "University", "Riverside", "Hills"};
    print_number("", 1 + row_index, 1);
    print_prefixed(",", CHOOSE_UNIFORM(boroughs));
    print_text("\n");
}
