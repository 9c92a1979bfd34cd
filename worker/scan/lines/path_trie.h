/*
 * Matches keys to projected names, for formats whose records contain their field names.
 *
 * The names form a byte trie, and a path is a position in it. Both the key "a.b" and the key "b" inside "a"
 * therefore reach `a.b`, and most keys outside the projection are rejected at their first byte.
 *
 * A name that is in the schema matches only exactly, as do its other projected spellings. Any other name also
 * matches loosely, ignoring case and surrounding spaces. This depends only on the input's sample and the
 * plan, so all partitions match the same keys.
 */
#pragma once

#include "worker/scan/format.h"

/* A node index in the exact and the loose trie, or 0. If `loose` is 0, no projected name has this prefix. */
typedef struct {
    uint32_t exact, loose;
} sumac_path;

typedef struct {
    uint32_t child, sibling;
    uint32_t first_target; /* loose trie only: 1 + the index of the first name that ends here, or 0 */
    char byte;
} sumac_path_node;

typedef struct {
    uint32_t next_target; /* encoded like `first_target` */
    uint32_t exact_node;
    uint32_t array_node; /* if the name ends with [N], the loose node of the prefix before it */
    bool allows_loose_match;
    bool has_exact_match; /* the current row's cell came from an exactly matching key */
} sumac_path_target;

typedef struct {
    sumac_path_node *nodes;
    uint32_t node_count;
    sumac_path_target *targets; /* indexed by projection index */
    size_t projection_count;
    size_t max_array_index; /* the maximum N of any [N] in a name */
    bool *is_seen;
} sumac_path_trie;

#define PATH_ROOT ((sumac_path){1, 2})
#define PATH_NONE ((sumac_path){0, 0})

/* Builds the trie from `binding->projection`. Allocates only from `binding->arena`. */
void path_trie_init(sumac_path_trie *trie, const sumac_input_schema *schema, const sumac_binding *binding);

sumac_path path_trie_find_key(const sumac_path_trie *trie, sumac_path parent, sumac_text key);
/* Returns the path of the array item at the 1-based `index`. */
sumac_path path_trie_find_item(const sumac_path_trie *trie, sumac_path parent, size_t index);
/* Returns true if a projected name continues from `path` with `byte`: '.' for a key, '[' for an item. */
bool path_trie_has_child(const sumac_path_trie *trie, sumac_path path, char byte);

/* Marks every projected item of `array` as seen, regardless of the array's length. */
void path_trie_mark_array_seen(const sumac_path_trie *trie, sumac_path array);

/*
 * Returns the projection index of the next name that ends at `path`, or COLUMN_NONE after the last. Pass
 * COLUMN_NONE as `previous` to get the first.
 */
static inline size_t path_trie_find_next_target(const sumac_path_trie *trie, sumac_path path, size_t previous)
{
    uint32_t next =
        previous == COLUMN_NONE ? trie->nodes[path.loose].first_target : trie->targets[previous].next_target;
    for (; next; next = trie->targets[next - 1].next_target)
        if (trie->targets[next - 1].allows_loose_match || trie->targets[next - 1].exact_node == path.exact)
            return next - 1;
    return COLUMN_NONE;
}

/*
 * Sets a cell in the current row of `batch`, and returns true if it was set. The last key wins, except that a
 * loose match never overwrites an exact one.
 */
bool path_trie_set_cell(sumac_path_trie *trie, sumac_path path, size_t projection_index, sumac_text cell,
                        const sumac_batch *batch);
