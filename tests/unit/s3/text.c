#include "common/io/s3/text.h"
#include "common/value/escapes.h"

#include "common/io/s3/key_glob.h"
#include "common/io/s3/xml.h"

#include <criterion/criterion.h>

Test(s3_text, splits_location_into_bucket_and_key)
{
    sumac_text bucket, key;
    s3_split_location("s3://logs/a/b.csv", &bucket, &key);
    cr_assert(text_equal(bucket, TEXT("logs")) && text_equal(key, TEXT("a/b.csv")));
    s3_split_location("s3://logs", &bucket, &key);
    cr_assert(text_equal(bucket, TEXT("logs")) && key.len == 0);
}

Test(s3_text, percent_encoding_is_sigv4_canonical)
{
    sumac_buffer out = {};
    s3_encode_url(&out, TEXT("dt=1/a b+é~"), true);
    s3_encode_url(&out, TEXT("/"), false);
    cr_assert(text_equal(buffer_get_text(&out), TEXT("dt%3D1/a%20b%2B%C3%A9~%2F")));
    buffer_free(&out);
}

Test(s3_text, percent_encoding_round_trips_all_bytes)
{
    char bytes[255];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (char)(i + 1);
    sumac_text all_bytes = {bytes, sizeof bytes};
    sumac_buffer out = {};
    sumac_arena arena = {};
    s3_encode_url(&out, all_bytes, false);
    cr_assert(text_equal(escapes_decode_percent(buffer_get_text(&out), ' ', &arena), all_bytes));
    cr_assert_str_eq(escapes_decode_percent(TEXT("a+b%2"), ' ', &arena).data, "a b%2");
    buffer_free(&out);
    arena_free(&arena);
}

Test(s3_text, decodes_xml_references_and_rejects_truncation)
{
    sumac_arena arena = {};
    sumac_error err;
    sumac_text xml = TEXT(
        "<R xmlns='x'><KeyCount>2</KeyCount><A><Key>a&amp;lt;&#xE9;&#13;<![CDATA[<]]></Key></A><B/></R>");
    const sumac_xml_element *root = xml_parse(xml, &arena, &err);
    cr_assert_str_eq(xml_get_text(root, "Key"), "a&lt;é\r<");
    cr_assert_not_null(xml_find_element(root, "B"));
    cr_assert_null(xml_find_element(xml_find_element(root, "A"), "B"));
    for (size_t len = 0; len < xml.len; len++)
        cr_assert_null(xml_parse((sumac_text){xml.data, len}, &arena, &err));
    arena_free(&arena);
}

Test(s3_text, matches_keys_with_shell_glob_rules)
{
    static const struct {
        const char *pattern, *key;
        bool expected;
    } cases[] = {
        {"*.gz", "a.gz", true},        {"*.gz", "a/b.gz", false},          {"*", ".hidden", false},
        {"*/*.gz", "a/b.gz", true},    {"*/*.gz", "b.gz", false},          {"**", "a/b/c", true},
        {"**", "a/.b/c", false},       {"**/*.gz", "c.gz", true},          {"**/*.gz", "a/b/c.gz", true},
        {"**/*.gz", "a/b/c", false},   {"a/**/c", "a/b/b/c", true},        {"day=0[12]/?", "day=02/x", true},
        {"**/.keep", "a/.keep", true}, {"day=0[12]/?", "day=03/x", false},
    };
    for (size_t i = 0; i < countof(cases); i++)
        cr_expect_eq(s3_key_matches(cases[i].pattern, cases[i].key), cases[i].expected, "%s on %s",
                     cases[i].pattern, cases[i].key);
}
