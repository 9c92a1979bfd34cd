/* The row generators of the tables that the join jobs look up. Part of generate.c. */
#pragma once

#include "tests/bench/generator.h"

static void print_product_row(void)
{
    print_number("SKU-", row_index, 5);
    print_number(",brand-", draw_zipf(300), 3);
    print_decimal(",", 100 + draw_below(9000), 2);
    print_text("\n");
}

static void print_customer_row(void)
{
    static const char *const segments[] = {"consumer", "business", "education", "government", "reseller"};
    print_number("C", row_index * 7919 % row_count, 7);
    print_prefixed(",", CHOOSE_ZIPF(segments));
    print_text("\n");
}

/* Distinct prefixes of 16 to 24 bits. Most have 24, as in a routing table. */
static void print_network_row(void)
{
    uint64_t network = row_index * 2654435761 % (1 << 24), length = 24;
    if (row_index < 8 << 12) {
        length = 16 + (row_index >> 12);
        network = network % (UINT64_C(1) << length) << (24 - length);
    }
    print_number("", network >> 16, 1);
    print_number(".", network >> 8 & 255, 1);
    print_number(".", network & 255, 1);
    print_number(".0/", length, 1);
    print_number(",AS", draw_zipf(1000), 1);
    print_text("\n");
}
