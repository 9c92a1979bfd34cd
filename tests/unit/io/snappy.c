#include "worker/scan/parquet/snappy.h"

#include "common/base/arena.h"
#include "tests/unit/check.h"

static bool expands_to(sumac_text block, sumac_text expected)
{
    sumac_arena arena = {};
    char *dest = arena_alloc(&arena, expected.len + SUMAC_PADDING);
    bool is_equal =
        snappy_decompress((sumac_decompression){arena_copy(&arena, block), dest, expected.len, nullptr}) &&
        text_equal((sumac_text){dest, expected.len}, expected);
    arena_free(&arena);
    return is_equal;
}

Test(snappy, decodes_each_kind_of_element)
{
    cr_expect(expands_to(TEXT("\3\10abc"), TEXT("abc")));
    cr_expect(expands_to(TEXT("\3\xf4\2\0abc"), TEXT("abc")), "a literal whose length follows in 2 bytes");
    cr_expect(expands_to(TEXT("\10\14abcd\1\4"), TEXT("abcdabcd")));
    cr_expect(expands_to(TEXT("\6\14abcd\7\3\0\0\0"), TEXT("abcdbc")));
    cr_expect(expands_to(TEXT("\53\10abc\x9e\3\0"), TEXT("abcabcabcabcabcabcabcabcabcabcabcabcabcabca")),
              "an overlapping copy");
}

Test(snappy, rejects_malformed_blocks)
{
    cr_expect(!expands_to(TEXT("\4\10abc"), TEXT("abc")), "a wrong size");
    cr_expect(!expands_to(TEXT("\3\10ab"), TEXT("ab\0")), "a truncated literal");
    cr_expect(!expands_to(TEXT("\5\0a\1\2"), TEXT("aaaaa")), "an offset before the start");
    cr_expect(!expands_to(TEXT("\5\0a\1\0"), TEXT("aaaaa")), "an offset of 0");
    cr_expect(!expands_to(TEXT("\3\0a\1\1"), TEXT("aaa")), "a copy past the end");
}
