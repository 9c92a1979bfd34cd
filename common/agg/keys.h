/*
 * The byte encoding of group keys. Each value is encoded as a key part: a cell as its bytes, any other value
 * as its word. A single-part key equals its part, even if that is NULL. Any other key is the concatenation of
 * its parts, each packed as a text.
 */
#pragma once

#include "common/value/vector.h"

/* All results are padded, and point into `arena` or into the function's input. */

/* Encodes `values` as key parts. Equal numbers produce equal parts, regardless of scale. */
const sumac_text *key_parts_from_values(const sumac_vector *values, size_t count, sumac_arena *arena);
/* Decodes `parts` into `values`. Returns false if a part is not a valid value of `type`. */
bool key_parts_to_values(const sumac_text *parts, size_t count, sumac_type type, sumac_vector *values,
                         sumac_arena *arena);

/* Builds `count` keys. `parts[p][i]` is part p of key i. */
const sumac_text *keys_join_parts(const sumac_text *const *parts, size_t part_count, size_t count,
                                  sumac_arena *arena);
/* Splits `keys` into parts. Returns NULL if a key does not have exactly `part_count` parts. */
const sumac_text **keys_split_parts(const sumac_text *keys, size_t count, size_t part_count,
                                    sumac_arena *arena);
