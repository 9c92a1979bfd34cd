#include "common/io/match_list.h"

#include "common/base/memory.h"

struct sumac_match {
    const char *directory; /* through its last slash */
    char name[];           /* NUL-terminated, and followed by the metadata */
};

bool fail_too_many_inputs(sumac_error *err)
{
    return sumac_fail(err, SUMAC_ELIMIT, "Raise --memory, or narrow the pattern.",
                      "the inputs are too many to list within the memory budget");
}

size_t match_list_get_memory_usage(const sumac_match_list *list)
{
    return list->arena.total_bytes + list->count * sizeof(sumac_match *);
}

bool match_list_add(sumac_match_list *list, const char *path, sumac_text metadata, sumac_error *err)
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    const char *previous = list->count ? list->matches[list->count - 1]->directory : "";
    sumac_text directory = text_from_range(path, name);
    sumac_match *match = arena_alloc(&list->arena, sizeof *match + strlen(name) + 1 + metadata.len);
    match->directory = text_equal(directory, text_from_string(previous))
                           ? previous
                           : arena_copy(&list->arena, directory).data;
    memcpy(stpcpy(match->name, name) + 1, metadata.data, metadata.len);
    MEM_RESERVE(list->matches, list->capacity, list->count + 1);
    list->matches[list->count++] = match;
    /* qsort copies the array. */
    return match_list_get_memory_usage(list) + list->count * sizeof(sumac_match *) <= list->max_bytes ||
           fail_too_many_inputs(err);
}

static int compare_paths(const void *first, const void *second)
{
    const sumac_match *a = *(sumac_match *const *)first, *b = *(sumac_match *const *)second;
    const char *left = a->directory, *right = b->directory;
    while (*left && *left == *right && a->directory != b->directory)
        left++, right++;
    if (a->directory == b->directory || (!*left && !*right))
        return strcmp(a->name, b->name);
    /* A name has no slash, so it differs from the rest of the other directory. */
    return strcmp(*left ? left : a->name, *right ? right : b->name);
}

void match_list_sort(sumac_match_list *list)
{
    if (list->count)
        qsort(list->matches, list->count, sizeof(sumac_match *), compare_paths);
}

const char *match_list_get_path(const sumac_match_list *list, size_t index, sumac_buffer *out)
{
    const sumac_match *match = list->matches[index];
    out->len = 0;
    buffer_append_text(out, text_from_string(match->directory));
    buffer_append(out, match->name, strlen(match->name) + 1);
    return out->data;
}

const char *match_list_get_metadata(const sumac_match_list *list, size_t index)
{
    return strchr(list->matches[index]->name, '\0') + 1;
}

void match_list_free(sumac_match_list *list)
{
    free(list->matches);
    arena_free(&list->arena);
    *list = (sumac_match_list){};
}
