#include "coordinator/sql/parser/suggestion.h"

#include <ctype.h>

constexpr size_t MAX_COMPARED_BYTES = 64;

static bool is_equal_nocase(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/*
 * Returns the number of insertions, deletions, substitutions and adjacent transpositions that turn `a` into
 * `b`, ignoring case.
 */
static size_t compute_edit_distance(sumac_text a, sumac_text b)
{
    size_t rows[3][MAX_COMPARED_BYTES + 1] = {};
    for (size_t j = 0; j <= b.len; j++)
        rows[0][j] = j;
    for (size_t i = 1; i <= a.len; i++) {
        size_t *row = rows[i % 3];
        const size_t *previous_row = rows[(i - 1) % 3];
        row[0] = i;
        for (size_t j = 1; j <= b.len; j++) {
            size_t substitution_cost = previous_row[j - 1] + !is_equal_nocase(a.data[i - 1], b.data[j - 1]);
            row[j] = MIN(substitution_cost, MIN(previous_row[j], row[j - 1]) + 1);
            if (i > 1 && j > 1 && is_equal_nocase(a.data[i - 1], b.data[j - 2]) &&
                is_equal_nocase(a.data[i - 2], b.data[j - 1]))
                row[j] = MIN(row[j], rows[(i - 2) % 3][j - 2] + 1);
        }
    }
    return rows[a.len % 3][b.len];
}

static sumac_text truncate_name(sumac_text text)
{
    return (sumac_text){text.data, MIN(text.len, MAX_COMPARED_BYTES)};
}

void suggestion_add_candidate(sumac_suggestion *suggestion, sumac_text candidate)
{
    sumac_text input = truncate_name(suggestion->input);
    sumac_text trimmed = truncate_name(text_trim(candidate));
    size_t distance = compute_edit_distance(input, trimmed);
    size_t max_len = MAX(input.len, trimmed.len);
    bool is_typo = distance * 3 <= max_len || (distance == 1 && max_len == 2);
    bool is_abbreviation = input.len >= 3 && distance == trimmed.len - input.len &&
                           is_equal_nocase(input.data[0], trimmed.data[0]) && input.len * 3 >= trimmed.len;
    bool is_part = input.len >= 3 && input.len * 3 >= trimmed.len &&
                   memmem(trimmed.data, trimmed.len, input.data, input.len);
    if (!is_typo && !is_part && !is_abbreviation)
        return;
    if (!suggestion->best_match.len || distance < suggestion->best_distance) {
        suggestion->best_match = candidate;
        suggestion->best_distance = distance;
    }
}
