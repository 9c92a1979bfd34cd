#include "common/exec/operators/top_n.h"

#include "common/base/memory.h"
#include "common/value/column_parse.h"

typedef struct {
    char key_prefix[120];  /* zero-padded; long because URLs and paths share long prefixes */
    int64_t leading_value; /* the first order term's number or time; WORD_NULL if unknown */
} heap_entry;

struct sumac_top_n {
    const sumac_plan *plan;
    const sumac_order_term *order;
    size_t order_count;
    heap_entry *heap; /* a max-heap: the root has the largest retained sort key */
    size_t heap_size;
    const sumac_vector *terms;
    bool is_leading_numeric;
    /* The scan direction within a batch. Reversing avoids a heap update per row on reverse-sorted input. */
    bool scans_in_reverse;
    sumac_buffer key;
    sumac_arena scratch;
    uint16_t rows[BATCH_ROWS];
};

sumac_top_n *top_n_new(const sumac_plan *plan, const sumac_order_term *order, size_t order_count)
{
    uint64_t heap_size = plan_get_required_row_count(plan);
    if (heap_size == 0 || heap_size > TOP_N_MAX_ROWS)
        return nullptr;
    sumac_top_n *top_n = MEM_NEW(sumac_top_n);
    top_n->plan = plan;
    top_n->order = order;
    top_n->order_count = order_count;
    top_n->heap_size = heap_size;
    top_n->heap = MEM_ARRAY(heap_entry, heap_size);
    return top_n;
}

void top_n_destroy(sumac_top_n **top_n)
{
    if (!*top_n)
        return;
    free((*top_n)->heap);
    buffer_free(&(*top_n)->key);
    arena_free(&(*top_n)->scratch);
    free(*top_n);
    *top_n = nullptr;
}

void top_n_reset(sumac_top_n *top_n)
{
    for (heap_entry *entry = top_n->heap; entry < top_n->heap + top_n->heap_size; entry++) {
        memset(entry->key_prefix, SORT_KEY_AFTER, sizeof entry->key_prefix);
        entry->leading_value = WORD_NULL;
    }
}

static int compare_entries(const heap_entry *a, const heap_entry *b)
{
    return memcmp(a->key_prefix, b->key_prefix, sizeof a->key_prefix);
}

static void replace_heap_root(sumac_top_n *top_n, const heap_entry *entry)
{
    heap_entry *heap = top_n->heap;
    size_t parent = 0;
    for (size_t child; (child = 2 * parent + 1) < top_n->heap_size; parent = child) {
        child += child + 1 < top_n->heap_size && compare_entries(&heap[child + 1], &heap[child]) > 0;
        if (compare_entries(&heap[child], entry) <= 0)
            break;
        heap[parent] = heap[child];
    }
    heap[parent] = *entry;
}

/* Returns the first order term's values, which reject most rows faster than building sort keys would. */
static const int64_t *parse_leading_values(sumac_top_n *top_n, size_t count)
{
    const sumac_vector *values = &top_n->terms[0];
    const sumac_time_rules *rules = &top_n->plan->input.time_rules;
    sumac_type_hints hints = top_n->order[0].hints;
    bool has_times = type_is_text(values->type) && column_type_is_time(hints.type) && !rules->date_format &&
                     !type_hints_has_ranked_dates(&hints);
    top_n->is_leading_numeric = type_is_text(values->type) ? !has_times : values->type == TYPE_NUMBER;
    if (!has_times)
        return values->words;
    sumac_time *times = arena_alloc(&top_n->scratch, count * sizeof *times);
    cells_classify_times(values->cells, count, rules, times);
    return times;
}

static bool is_beyond_threshold(const sumac_top_n *top_n, int64_t leading_value)
{
    int64_t threshold = top_n->heap->leading_value;
    if (leading_value == WORD_NULL || threshold == WORD_NULL)
        return false;
    bool has_same_scale = !top_n->is_leading_numeric || number_get_tag(leading_value ^ threshold) == 0;
    int order = has_same_scale ? (leading_value > threshold) - (leading_value < threshold)
                               : number_compare(leading_value, threshold);
    return top_n->order[0].direction.is_descending ? order < 0 : order > 0;
}

[[nodiscard]] static bool try_insert_row(sumac_top_n *top_n, size_t index, int64_t leading_value)
{
    const sumac_plan *plan = top_n->plan;
    sumac_buffer *key = &top_n->key;
    key->len = 0;
    for (size_t i = 0; i < top_n->order_count; i++) {
        sort_key_append(&top_n->terms[i], index, top_n->order[i].direction, &plan->input.time_rules, key);
        if ((uint8_t)key->data[0] > (uint8_t)top_n->heap->key_prefix[0])
            return false;
    }
    size_t len = MIN(key->len, sizeof top_n->heap->key_prefix);
    int order = memcmp(key->data, top_n->heap->key_prefix, len);
    if (order < 0) {
        heap_entry entry = {.leading_value = leading_value};
        memcpy(entry.key_prefix, key->data, len);
        replace_heap_root(top_n, &entry);
    }
    /*
     * Ties go to the earlier row. Keep a tied row if the batch is scanned in reverse, because it may be the
     * earlier one, or if its sort key was truncated to the size of `key_prefix`.
     */
    return order < 0 || (order == 0 && (key->len > len || top_n->scans_in_reverse));
}

sumac_selection top_n_filter_batch(sumac_top_n *top_n, const sumac_vector *terms, size_t row_count)
{
    size_t count = 0;
    arena_reset(&top_n->scratch);
    top_n->terms = terms;
    const int64_t *leading_values = parse_leading_values(top_n, row_count);
    bool is_selected[BATCH_ROWS];
    for (size_t step = 0; step < row_count; step++) {
        size_t i = top_n->scans_in_reverse ? row_count - 1 - step : step;
        bool is_known = leading_values && (!top_n->is_leading_numeric || number_is_narrow(leading_values[i]));
        int64_t leading_value = is_known ? leading_values[i] : WORD_NULL;
        is_selected[i] =
            !is_beyond_threshold(top_n, leading_value) && try_insert_row(top_n, i, leading_value);
    }
    for (size_t i = 0; i < row_count; i++) {
        top_n->rows[count] = (uint16_t)i;
        count += is_selected[i];
    }
    top_n->scans_in_reverse ^= count > row_count / 2;
    return (sumac_selection){top_n->rows, count};
}
