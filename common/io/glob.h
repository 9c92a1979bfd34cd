/* The parts of glob syntax that fnmatch lacks. */
#pragma once

#include "common/base/arena.h"

constexpr size_t GLOB_MAX_ALTERNATIVES = 10000;

typedef struct {
    const char **items;
    size_t count;
} sumac_glob_list;

/*
 * Appends the patterns that the {a,b} groups of `pattern` expand to, in the shell's order. Braces without a
 * comma are literal. Fails if `list` would exceed GLOB_MAX_ALTERNATIVES.
 */
[[nodiscard]] bool glob_expand_braces(const char *pattern, sumac_glob_list *list, sumac_arena *arena,
                                      sumac_error *err);
/* Returns true if one of `patterns` matches a run of components of `path`, such as its name or a directory.
 */
bool glob_matches_components(sumac_glob_list patterns, const char *path);
