#include "worker/scan/lines/path_trie.h"

#include "worker/scan/lines/line.h"

static uint32_t find_child(const sumac_path_node *nodes, uint32_t parent, char byte)
{
    uint32_t node = nodes[parent].child;
    while (node && nodes[node].byte != byte)
        node = nodes[node].sibling;
    return node;
}

/* Returns the child of `parent` for `byte`. A missing child is inserted if `node_count` is not NULL. */
ALWAYS_INLINE uint32_t get_child(sumac_path_node *nodes, uint32_t *node_count, uint32_t parent, char byte)
{
    uint32_t node = find_child(nodes, parent, byte);
    if (node || !node_count)
        return node;
    node = (*node_count)++;
    nodes[node] = (sumac_path_node){.sibling = nodes[parent].child, .byte = byte};
    nodes[parent].child = node;
    return node;
}

ALWAYS_INLINE uint32_t walk_exact_trie(sumac_path_node *nodes, uint32_t *node_count, uint32_t node,
                                       sumac_text text)
{
    for (size_t i = 0; i < text.len && node; i++)
        node = get_child(nodes, node_count, node, text.data[i]);
    return node;
}

/* Walks `text`, ignoring case and the spaces around each component of a dotted name. */
ALWAYS_INLINE uint32_t walk_loose_trie(sumac_path_node *nodes, uint32_t *node_count, uint32_t node,
                                       sumac_text text)
{
    const char *cursor = text.data, *end = cursor + text.len;
    while (cursor < end && node) {
        const char *start = cursor;
        if (LIKELY(!byte_is_blank(*cursor))) {
            node = get_child(nodes, node_count, node,
                             *cursor >= 'A' && *cursor <= 'Z' ? (char)(*cursor | 0x20) : *cursor);
            cursor++;
            continue;
        }
        while (cursor < end && byte_is_blank(*cursor))
            cursor++;
        if (start > text.data && start[-1] != '.' && cursor < end && *cursor != '.' && *cursor != '[')
            node = walk_exact_trie(nodes, node_count, node, text_from_range(start, cursor));
    }
    return node;
}

/* Every key, including the first, is prefixed with a dot, which distinguishes the root from the key "". */
ALWAYS_INLINE sumac_path walk_key(sumac_path_node *nodes, uint32_t *node_count, sumac_path path,
                                  sumac_text key)
{
    path.loose = walk_loose_trie(nodes, node_count, get_child(nodes, node_count, path.loose, '.'), key);
    if (!path.loose)
        return PATH_NONE;
    path.exact = walk_exact_trie(nodes, node_count, get_child(nodes, node_count, path.exact, '.'), key);
    return path;
}

sumac_path path_trie_find_key(const sumac_path_trie *trie, sumac_path parent, sumac_text key)
{
    return walk_key(trie->nodes, nullptr, parent, key);
}

sumac_path path_trie_find_item(const sumac_path_trie *trie, sumac_path parent, size_t index)
{
    char subscript[24], *end = subscript + sizeof subscript, *cursor = end;
    *--cursor = ']';
    for (; index; index /= 10)
        *--cursor = (char)('0' + index % 10);
    *--cursor = '[';
    return (sumac_path){walk_exact_trie(trie->nodes, nullptr, parent.exact, text_from_range(cursor, end)),
                        walk_exact_trie(trie->nodes, nullptr, parent.loose, text_from_range(cursor, end))};
}

bool path_trie_has_child(const sumac_path_trie *trie, sumac_path path, char byte)
{
    return find_child(trie->nodes, path.loose, byte) != 0;
}

void path_trie_mark_array_seen(const sumac_path_trie *trie, sumac_path array)
{
    for (size_t i = 0; i < trie->projection_count; i++)
        trie->is_seen[i] |= trie->targets[i].array_node == array.loose;
}

static uint32_t find_array_node(const sumac_path_trie *trie, sumac_text name)
{
    const char *bracket =
        name.len && name.data[name.len - 1] == ']' ? memrchr(name.data, '[', name.len) : nullptr;
    return bracket ? path_trie_find_key(trie, PATH_ROOT, text_from_range(name.data, bracket)).loose : 0;
}

static size_t find_max_array_index(sumac_text name)
{
    size_t max_index = 0;
    for (consume_until(&name, '['); name.len; consume_until(&name, '[')) {
        size_t index = 0;
        for (size_t i = 0; i < name.len && is_digit(name.data[i]) && index < RECORD_MAX_BYTES; i++)
            index = index * 10 + (size_t)(name.data[i] - '0');
        max_index = MAX(max_index, index);
    }
    return max_index;
}

static void disable_loose_matches(sumac_path_trie *trie, sumac_text column)
{
    sumac_path path = path_trie_find_key(trie, PATH_ROOT, column);
    uint32_t first = trie->nodes[path.loose].first_target;
    bool is_projected = false;
    for (uint32_t next = first; next; next = trie->targets[next - 1].next_target)
        is_projected |= trie->targets[next - 1].exact_node == path.exact;
    for (uint32_t next = first; is_projected && next; next = trie->targets[next - 1].next_target)
        trie->targets[next - 1].allows_loose_match = false;
}

void path_trie_init(sumac_path_trie *trie, const sumac_input_schema *schema, const sumac_binding *binding)
{
    *trie = (sumac_path_trie){.node_count = PATH_ROOT.loose + 1,
                              .projection_count = binding->projection_count,
                              .is_seen = binding->is_seen};
    size_t max_node_count = trie->node_count;
    for (size_t i = 0; i < binding->projection_count; i++)
        max_node_count += 2 * (binding->projection[i].len + 1);
    trie->nodes = ARENA_ARRAY(binding->arena, sumac_path_node, max_node_count);
    trie->targets = ARENA_ARRAY(binding->arena, sumac_path_target, binding->projection_count);

    for (uint32_t i = 0; i < binding->projection_count; i++) {
        sumac_path path = walk_key(trie->nodes, &trie->node_count, PATH_ROOT, binding->projection[i]);
        trie->targets[i] = (sumac_path_target){.next_target = trie->nodes[path.loose].first_target,
                                               .exact_node = path.exact,
                                               .array_node = find_array_node(trie, binding->projection[i]),
                                               .allows_loose_match = true};
        trie->nodes[path.loose].first_target = i + 1;
        trie->max_array_index = MAX(trie->max_array_index, find_max_array_index(binding->projection[i]));
    }
    for (size_t i = 0; i < schema->column_count; i++)
        disable_loose_matches(trie, schema->columns[i].name);
}

bool path_trie_set_cell(sumac_path_trie *trie, sumac_path path, size_t projection_index, sumac_text cell,
                        const sumac_batch *batch)
{
    sumac_path_target *target = &trie->targets[projection_index];
    sumac_text *dest = &batch->cells[projection_index][batch->count];
    bool is_exact = target->exact_node == path.exact;
    trie->is_seen[projection_index] = true;
    if (!is_exact && target->has_exact_match && !text_is_null(*dest))
        return false;
    target->has_exact_match = is_exact;
    *dest = cell;
    return true;
}
