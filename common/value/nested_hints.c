#include "common/value/nested_hints.h"

/* Bounds the cost of many inputs with different lists. Later ones then add no types. */
constexpr size_t MAX_MERGED_BYTES = 64 * KIB;

void nested_hints_append(sumac_buffer *packed, sumac_text path, const sumac_type_hints *hints)
{
    pack_text(packed, path);
    pack_type_hints(packed, hints);
}

bool nested_hints_next(sumac_cursor *in, sumac_text *path, sumac_type_hints *hints)
{
    if (!cursor_get_remaining(in))
        return false;
    *path = unpack_text(in);
    *hints = unpack_type_hints(in);
    return !in->has_error && path->len;
}

sumac_text nested_hints_merge(sumac_text a, sumac_text b, sumac_arena *arena)
{
    if (!a.len || !b.len)
        return b.len ? arena_copy(arena, b) : a;
    if (a.len > MAX_MERGED_BYTES || memmem(a.data, a.len, b.data, b.len))
        return a;
    char *merged = arena_alloc(arena, a.len + b.len);
    memcpy(mempcpy(merged, a.data, a.len), b.data, b.len);
    return (sumac_text){merged, a.len + b.len};
}

bool nested_hints_find(sumac_text packed, sumac_text path, sumac_type_hints *hints)
{
    sumac_type_hints entry, declared = {};
    sumac_text entry_path;
    bool is_found = false;
    *hints = (sumac_type_hints){};
    for (sumac_cursor in = cursor_from_text(packed);
         packed.len && nested_hints_next(&in, &entry_path, &entry);) {
        if (!text_equal(entry_path, path))
            continue;
        is_found = true;
        if (entry.is_declared)
            declared = entry;
        else
            *hints = type_hints_merge(*hints, entry);
    }
    if (declared.is_declared)
        *hints = type_hints_apply_declaration(*hints, &declared);
    return is_found;
}

sumac_text nested_hints_descend(sumac_text packed, sumac_text path, sumac_arena *arena)
{
    sumac_buffer inner = {};
    sumac_type_hints hints;
    sumac_text entry_path;
    for (sumac_cursor in = cursor_from_text(packed);
         packed.len && nested_hints_next(&in, &entry_path, &hints);) {
        if (text_equal(path, ITEMS_PATH) && entry_path.data[0] == '.')
            nested_hints_append(&inner, entry_path, &hints);
        else if (entry_path.len > path.len && text_starts_with(entry_path, path) &&
                 (entry_path.data[path.len] == '.' || entry_path.data[path.len] == '['))
            nested_hints_append(&inner, text_skip(entry_path, path.len), &hints);
    }
    sumac_text copy = inner.len ? arena_copy(arena, buffer_get_text(&inner)) : TEXT("");
    buffer_free(&inner);
    return copy;
}
