#include "tests/unit/value/support.h"

sumac_arena arena;

[[gnu::destructor]] static void free_arena(void)
{
    arena_free(&arena);
}

sumac_number parse_test_number(const char *text)
{
    sumac_number number = WORD_NULL;
    CHECK(number_parse(text_from_string(text), NUMBER_STYLE_POINT, &number, &arena) == NUMBER_OK, "%s", text);
    return number;
}

const char *number_to_string(sumac_number number)
{
    if (number == WORD_NULL)
        return "NULL";
    sumac_buffer text = {};
    number_format(number, &text);
    sumac_text copy = arena_copy(&arena, buffer_get_text(&text));
    buffer_free(&text);
    return copy.data;
}

const char *generate_decimal(uint64_t *seed)
{
    static const size_t lengths[] = {3, 3, 9, 19, 19, 40, 70};
    static const char *const alphabets[] = {"0123456789", "0123456789", "09", "0005", "0"};
    const char *alphabet = RANDOM_ITEM(seed, alphabets);
    size_t len = 1 + random_next_below(seed, RANDOM_ITEM(seed, lengths)),
           point_index = random_next_below(seed, len + 1);
    char *text = arena_alloc(&arena, len + 3), *dest = text;
    if (random_next_below(seed, 3) == 0)
        *dest++ = '-';
    for (size_t i = 0; i < len; i++) {
        if (i == point_index && i > 0)
            *dest++ = '.';
        *dest++ = alphabet[random_next_below(seed, strlen(alphabet))];
    }
    *dest = '\0';
    return text;
}

sumac_text copy_with_padding(const char *text, uint64_t *seed)
{
    size_t len = strlen(text);
    char *copy = arena_alloc(&arena, len + SUMAC_PADDING);
    for (size_t i = 0; i < len + SUMAC_PADDING; i++)
        copy[i] = i < len ? text[i] : RANDOM_ITEM(seed, "0159.,-:Z\xff");
    return (sumac_text){copy, len};
}
