/* Checks the JSON navigation and the IP address parser against their own inverses. */
#include "tests/fuzz/fuzz.h"

#include "common/value/ip.h"
#include "common/value/json.h"

void fuzz_json_text(const char *, sumac_text bytes)
{
    sumac_arena arena = {};
    sumac_text value = json_validate(bytes), key, element;
    json_find_member(bytes, TEXT("a"), &arena);
    json_find_item(bytes, -1);
    if (!text_is_null(value)) {
        sumac_text minified = json_minify(value, &arena);
        REQUIRE(text_equal(json_validate(minified), minified));
        REQUIRE(json_count_items(minified) == json_count_items(value));
        sumac_json_iterator members = json_make_iterator(value, '{');
        while (json_next_member(&members, &key, &element))
            REQUIRE(!text_is_null(json_find_member(value, json_value_to_cell(key, &arena), &arena)));
        REQUIRE(value.data[0] != '{' || json_finish_iteration(&members, '}') == value.data + value.len);
    }
    arena_free(&arena);
}

void fuzz_ip(const char *, sumac_text bytes)
{
    sumac_ip ip, reparsed;
    char formatted[IP_MAX_TEXT_BYTES];
    if (!ip_parse_prefix(bytes, &ip))
        return;
    REQUIRE(ip_parse_prefix(text_from_range(formatted, ip_format_prefix(ip, formatted)), &reparsed));
    REQUIRE(ip.is_v6 == reparsed.is_v6 && ip.bits == reparsed.bits && ip.length == reparsed.length &&
            ip_is_within(ip, ip_truncate(ip, ip.length / 2)));
}
