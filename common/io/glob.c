#include "common/io/glob.h"

#include <fnmatch.h>

constexpr size_t MAX_BRACE_GROUPS = 256;

/* Returns the comma or closing brace that ends the alternative at `cursor`, or NULL. */
static const char *find_alternative_end(const char *cursor)
{
    for (size_t depth = 0; *cursor; cursor++) {
        if (depth == 0 && (*cursor == ',' || *cursor == '}'))
            return cursor;
        depth += *cursor == '{';
        depth -= *cursor == '}';
    }
    return nullptr;
}

/* Returns the closing brace of the group at `open`, or NULL if it is unclosed or has no comma. */
static const char *find_group_end(const char *open)
{
    const char *end = find_alternative_end(open + 1);
    if (end && *end == '}')
        return nullptr;
    while (end && *end == ',')
        end = find_alternative_end(end + 1);
    return end;
}

[[nodiscard]] static bool expand_groups(const char *pattern, size_t depth, sumac_glob_list *list,
                                        sumac_arena *arena)
{
    const char *open = strchr(pattern, '{'), *close = nullptr;
    while (open && !(close = find_group_end(open)))
        open = strchr(open + 1, '{');
    if (depth > MAX_BRACE_GROUPS || list->count == GLOB_MAX_ALTERNATIVES)
        return false;
    if (!open) {
        *ARENA_PUSH(arena, list->items, list->count) = pattern;
        return true;
    }
    for (const char *start = open + 1, *end; start <= close; start = end + 1) {
        end = find_alternative_end(start);
        sumac_text alternative = arena_printf(arena, "%.*s%.*s%s", (int)(open - pattern), pattern,
                                              (int)(end - start), start, close + 1);
        if (!expand_groups(alternative.data, depth + 1, list, arena))
            return false;
    }
    return true;
}

bool glob_expand_braces(const char *pattern, sumac_glob_list *list, sumac_arena *arena, sumac_error *err)
{
    return expand_groups(pattern, 0, list, arena) ||
           sumac_fail(err, SUMAC_ELIMIT, "Use * or [0-9] instead.",
                      "%.200s: the braces exceed the limit of 10,000 alternatives or 256 groups", pattern);
}

bool glob_matches_components(sumac_glob_list patterns, const char *path)
{
    for (const char *start = path; start; start = strchr(start, '/') ? strchr(start, '/') + 1 : nullptr)
        for (size_t i = 0; i < patterns.count; i++) {
            int flags = FNM_LEADING_DIR | (strstr(patterns.items[i], "**") ? 0 : FNM_PATHNAME);
            if (fnmatch(patterns.items[i], start, flags) == 0)
                return true;
        }
    return false;
}
