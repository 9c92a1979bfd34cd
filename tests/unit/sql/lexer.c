#include "coordinator/sql/parser/lexer.h"
#include "common/base/buffer.h"
#include "coordinator/sql/parser/suggestion.h"

#include <criterion/criterion.h>

/*
 * Asserts that `source` lexes to `expected`, which lists each token as a kind letter, a colon and the token's
 * value.
 */
static void assert_tokens(const char *source, const char *expected)
{
    sumac_arena arena = {};
    sumac_buffer actual = {};
    for (sumac_token token = lexer_read_token(source); token.kind != TOKEN_END;
         token = lexer_read_token(token_get_end(token)))
        buffer_printf(&actual, "%s%c:%s", actual.len ? " " : "", "ewqsnyu"[token.kind],
                      token_get_value(token, &arena).data);
    buffer_append_byte(&actual, '\0');
    cr_assert_str_eq(actual.data, expected);
    buffer_free(&actual);
    arena_free(&arena);
}

Test(lexer, number_token_boundaries)
{
    assert_tokens("1 1.5 .5 2. 1e3 1E-3", "n:1 n:1.5 n:.5 n:2. n:1e3 n:1E-3");
    assert_tokens("2xx 1e 1e+x 1-2", "w:2xx w:1e w:1e y:+ w:x n:1 y:- n:2");
}

Test(lexer, doubled_quotes_are_unescaped)
{
    assert_tokens("'it''s' \"a \"\"b\"\"\" '' '--'", "s:it's q:a \"b\" s: s:--");
}

Test(lexer, symbols_use_longest_match)
{
    assert_tokens("a<=b<>c//d::é||-1", "w:a y:<= w:b y:<> w:c y:// w:d y::: w:é y:|| y:- n:1");
}

Test(lexer, comments_are_skipped)
{
    assert_tokens("a -- b\n/* c\n*/ d/**/e --", "w:a w:d w:e");
    assert_tokens("", "");
}

Test(lexer, unterminated_token_extends_to_end_of_input)
{
    assert_tokens("a 'b''", "w:a u:'b''");
    assert_tokens("a /*/ b", "w:a u:/*/ b");
}

Test(lexer, keywords_match_case_insensitively_unless_quoted)
{
    cr_assert(token_equals(lexer_read_token("SeLeCt"), "select"));
    cr_assert(token_is_one_of(lexer_read_token("BY"), "group by"));
    cr_assert_not(token_is_one_of(lexer_read_token("b"), "group by"));
    cr_assert_not(token_equals(lexer_read_token("\"select\""), "select"));
}

static sumac_text suggest_name(const char *input)
{
    static const char *const names[] = {"amount", "count", "country", "order_date"};
    sumac_suggestion suggestion = {.input = text_from_string(input)};
    for (size_t i = 0; i < countof(names); i++)
        suggestion_add_candidate(&suggestion, text_from_string(names[i]));
    return suggestion.best_match;
}

Test(suggestion, matches_typos_and_abbreviations_within_max_distance)
{
    cr_assert(text_equal(suggest_name("amuont"), TEXT("amount")));
    cr_assert(text_equal(suggest_name("CONTRY"), TEXT("country")));
    cr_assert(text_equal(suggest_name("date"), TEXT("order_date")));
    cr_assert_eq(suggest_name("zebra").len, 0);
}
