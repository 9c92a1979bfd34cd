/*
 * The type hints of the values inside a column's JSON arrays, packed as a list of paths with their hints.
 * `[]` is the path of the items, and `.sku` or `.size.width` that of a field of theirs. In a field that is an
 * array itself, they are `.tags[]` and `.parts.sku`. Two lists merge by concatenation.
 */
#pragma once

#include "common/value/type_hints.h"

#define ITEMS_PATH TEXT("[]")

void nested_hints_append(sumac_buffer *packed, sumac_text path, const sumac_type_hints *hints);
/* Reads the next entry. Returns false at the end of the list, or if it is malformed. */
[[nodiscard]] bool nested_hints_next(sumac_cursor *in, sumac_text *path, sumac_type_hints *hints);
sumac_text nested_hints_merge(sumac_text a, sumac_text b, sumac_arena *arena);

/* Merges the entries of `path`, and applies a declared one. Returns false if there is none. */
bool nested_hints_find(sumac_text packed, sumac_text path, sumac_type_hints *hints);
/* Returns the list that applies inside the values at `path`. */
sumac_text nested_hints_descend(sumac_text packed, sumac_text path, sumac_arena *arena);
