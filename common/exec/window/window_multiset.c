/*
 * A quantile is where two heaps of rows meet: the smaller values, largest first, and the others, smallest
 * first. Distinct values are counted in a hash map, and for mode they are also in a heap by frequency.
 */
#include "common/exec/window/window_multiset.h"

#include "common/agg/quantile.h"
#include "common/agg/strict_order.h"
#include "common/agg/sum64.h"
#include "common/base/hash_map.h"
#include "common/base/memory.h"

constexpr uint32_t NO_INDEX = UINT32_MAX;

typedef enum : uint8_t {
    MULTISET_QUANTILE,
    MULTISET_COUNT,
    MULTISET_SUM,
    MULTISET_MEAN,
    MULTISET_MODE,
    MULTISET_DISTINCT_ONLY,
} multiset_kind;

typedef enum : uint8_t { HEAP_LOWER, HEAP_UPPER, HEAP_FREQUENCY } heap_kind;

/* A binary heap of row or value indexes. */
typedef struct {
    uint32_t *items;
    size_t count, capacity;
    heap_kind kind;
} index_heap;

typedef union {
    sumac_number number; /* for a quantile; NULL if the row is not aggregated */
    struct {
        uint32_t value_index; /* NO_INDEX if the row is not aggregated */
        uint32_t next_row;    /* the next row with the same value */
    };
} multiset_row;

typedef struct {
    sumac_text cell;
    int64_t word;
    uint32_t row_count, first_row, last_row;
} distinct_value;

struct sumac_window_multiset {
    const sumac_window_call *call;
    multiset_kind kind;
    multiset_row *rows;
    size_t first_row, row_count, row_capacity;
    uint32_t *heap_positions; /* by row or value index */
    size_t position_capacity;
    index_heap lower, upper, by_frequency;
    sumac_quantile_method method;
    sumac_number fraction;
    sumac_hash_map value_indexes;
    distinct_value *values;
    size_t value_capacity, distinct_count;
    sumac_sum64 sum;
    sumac_buffer key;
    sumac_arena arena, fraction_arena;
};

sumac_window_multiset *window_multiset_new(const sumac_window_call *call)
{
    const sumac_agg_function *function = call->aggregate.function;
    sumac_quantile_method method = QUANTILE_CONTINUOUS;
    bool has_one_frame = call->start.kind == BOUND_UNBOUNDED && call->end.kind == BOUND_UNBOUNDED;
    if (!call->aggregate.is_distinct && (has_one_frame || !quantile_get_method(function, &method)))
        return nullptr;
    sumac_window_multiset *self = MEM_NEW(sumac_window_multiset);
    *self = (sumac_window_multiset){.call = call,
                                    .kind = !call->aggregate.is_distinct            ? MULTISET_QUANTILE
                                            : function->flags & AGG_IS_COUNT        ? MULTISET_COUNT
                                            : function->flags & AGG_ALWAYS_DISTINCT ? MULTISET_MODE
                                            : function == agg_find_function("sum")  ? MULTISET_SUM
                                            : function->ops == agg_find_function("avg")->ops
                                                ? MULTISET_MEAN
                                                : MULTISET_DISTINCT_ONLY,
                                    .upper.kind = HEAP_UPPER,
                                    .by_frequency.kind = HEAP_FREQUENCY,
                                    .method = method};
    if (self->kind == MULTISET_QUANTILE)
        number_parse(call->aggregate.parameter, NUMBER_STYLE_POINT, &self->fraction, &self->fraction_arena);
    return self;
}

void window_multiset_destroy(sumac_window_multiset **multiset)
{
    sumac_window_multiset *self = *multiset;
    if (!self)
        return;
    free(self->rows);
    free(self->heap_positions);
    free(self->lower.items);
    free(self->upper.items);
    free(self->by_frequency.items);
    free(self->values);
    buffer_free(&self->key);
    arena_free(&self->arena);
    arena_free(&self->fraction_arena);
    free(self);
    *multiset = nullptr;
}

void window_multiset_clear(sumac_window_multiset *multiset)
{
    multiset->first_row = multiset->row_count = multiset->distinct_count = 0;
    multiset->lower.count = multiset->upper.count = multiset->by_frequency.count = 0;
    multiset->value_indexes = (sumac_hash_map){};
    multiset->sum = (sumac_sum64){};
    arena_reset(&multiset->arena);
}

static inline bool has_priority(const sumac_window_multiset *self, heap_kind kind, uint32_t a, uint32_t b)
{
    if (kind != HEAP_FREQUENCY)
        return number_is_strictly_before(self->rows[kind == HEAP_UPPER ? a : b].number,
                                         self->rows[kind == HEAP_UPPER ? b : a].number);
    const distinct_value *first = &self->values[a], *second = &self->values[b];
    return first->row_count != second->row_count ? first->row_count > second->row_count
                                                 : first->first_row < second->first_row;
}

static inline void set_heap_item(sumac_window_multiset *self, index_heap *heap, size_t position,
                                 uint32_t item)
{
    heap->items[position] = item;
    self->heap_positions[item] = (uint32_t)position;
}

/* Stores `item` at `position`, then moves it up or down to restore the heap order. */
static void sift_item(sumac_window_multiset *self, index_heap *heap, size_t position, uint32_t item)
{
    for (; position && has_priority(self, heap->kind, item, heap->items[(position - 1) / 2]);
         position = (position - 1) / 2)
        set_heap_item(self, heap, position, heap->items[(position - 1) / 2]);
    for (size_t child; (child = 2 * position + 1) < heap->count; position = child) {
        child += child + 1 < heap->count &&
                 has_priority(self, heap->kind, heap->items[child + 1], heap->items[child]);
        if (!has_priority(self, heap->kind, heap->items[child], item))
            break;
        set_heap_item(self, heap, position, heap->items[child]);
    }
    set_heap_item(self, heap, position, item);
}

static void insert_item(sumac_window_multiset *self, index_heap *heap, uint32_t item)
{
    MEM_RESERVE(heap->items, heap->capacity, heap->count + 1);
    MEM_RESERVE(self->heap_positions, self->position_capacity, (size_t)item + 1);
    sift_item(self, heap, heap->count++, item);
}

static uint32_t remove_item(sumac_window_multiset *self, index_heap *heap, size_t position)
{
    uint32_t item = heap->items[position];
    if (position < --heap->count)
        sift_item(self, heap, position, heap->items[heap->count]);
    return item;
}

static uint32_t intern_value(sumac_window_multiset *self, const sumac_vector *values, size_t index)
{
    self->key.len = 0;
    if (type_is_text(values->type))
        pack_text(&self->key, values->cells[index]);
    else if (values->type == TYPE_NUMBER)
        pack_number(&self->key, number_normalize(values->words[index], &self->arena));
    else
        pack_word(&self->key, (uint64_t)values->words[index]);
    size_t new_index = self->value_indexes.count;
    size_t value_index =
        hash_map_insert(&self->value_indexes, &self->arena, buffer_get_text(&self->key), new_index);
    if (value_index == new_index) {
        MEM_RESERVE(self->values, self->value_capacity, new_index + 1);
        distinct_value *value = &self->values[new_index];
        *value = (distinct_value){};
        if (self->kind != MULTISET_COUNT && self->kind != MULTISET_DISTINCT_ONLY)
            window_results_set(
                &(sumac_window_results){values->type, &value->cell, &value->word, &self->arena}, 0, values,
                index);
        if (self->kind == MULTISET_MODE)
            insert_item(self, &self->by_frequency, (uint32_t)new_index);
    }
    return (uint32_t)value_index;
}

/* Adds `delta`, which is 1 or -1, to the row count of a value. */
static void change_row_count(sumac_window_multiset *self, uint32_t value_index, int delta)
{
    distinct_value *value = &self->values[value_index];
    value->row_count += (uint32_t)delta;
    if (self->kind == MULTISET_MODE)
        sift_item(self, &self->by_frequency, self->heap_positions[value_index], value_index);
    if (value->row_count != (delta > 0))
        return;
    self->distinct_count += (size_t)delta;
    if (self->kind == MULTISET_SUM || self->kind == MULTISET_MEAN)
        sum64_add(&self->sum,
                  delta > 0 ? value->word
                            : number_subtract(number_make_narrow(0, 0), value->word, &self->arena),
                  &self->arena);
}

bool window_multiset_push(sumac_window_multiset *multiset, const sumac_window_page *page, size_t index)
{
    const sumac_vector *values = &page->columns[multiset->call->args[0]];
    bool is_aggregated =
        window_page_is_selected(page, index, multiset->call) && !vector_is_null(values, index);
    MEM_RESERVE(multiset->rows, multiset->row_capacity, multiset->row_count + 1);
    uint32_t row = (uint32_t)multiset->row_count++;
    if (multiset->kind == MULTISET_QUANTILE) {
        multiset->rows[row].number =
            is_aggregated ? number_copy(values->words[index], &multiset->arena) : WORD_NULL;
        if (is_aggregated) {
            bool is_upper =
                multiset->upper.count && has_priority(multiset, HEAP_UPPER, multiset->upper.items[0], row);
            insert_item(multiset, is_upper ? &multiset->upper : &multiset->lower, row);
        }
        return false;
    }
    uint32_t value_index = is_aggregated ? intern_value(multiset, values, index) : NO_INDEX;
    multiset->rows[row] = (multiset_row){.value_index = value_index, .next_row = NO_INDEX};
    if (!is_aggregated)
        return false;
    distinct_value *value = &multiset->values[value_index];
    *(value->row_count ? &multiset->rows[value->last_row].next_row : &value->first_row) = row;
    value->last_row = row;
    change_row_count(multiset, value_index, 1);
    return value->row_count == 1;
}

void window_multiset_pop(sumac_window_multiset *multiset)
{
    size_t row_index = multiset->first_row++;
    multiset_row row = multiset->rows[row_index];
    if (multiset->kind == MULTISET_QUANTILE && row.number != WORD_NULL) {
        size_t position = multiset->heap_positions[row_index];
        bool is_lower = position < multiset->lower.count && multiset->lower.items[position] == row_index;
        remove_item(multiset, is_lower ? &multiset->lower : &multiset->upper, position);
    } else if (multiset->kind != MULTISET_QUANTILE && row.value_index != NO_INDEX) {
        multiset->values[row.value_index].first_row = row.next_row;
        change_row_count(multiset, row.value_index, -1);
    }
}

bool window_multiset_is_sparse(const sumac_window_multiset *multiset)
{
    return multiset->first_row > BATCH_ROWS && multiset->first_row > multiset->row_count / 2;
}

size_t window_multiset_get_size(const sumac_window_multiset *multiset)
{
    if (multiset->row_count >= NO_INDEX - 2 * BATCH_ROWS)
        return SIZE_MAX;
    return multiset->row_count * (sizeof(multiset_row) + 2 * sizeof(uint32_t)) +
           multiset->value_indexes.count * sizeof(distinct_value) + multiset->arena.total_bytes;
}

bool window_multiset_has_result(const sumac_window_multiset *multiset)
{
    return multiset->kind != MULTISET_DISTINCT_ONLY;
}

static sumac_number compute_quantile(sumac_window_multiset *self, sumac_arena *arena)
{
    index_heap *lower = &self->lower, *upper = &self->upper;
    if (lower->count + upper->count == 0)
        return WORD_NULL;
    sumac_number weight;
    uint64_t rank =
        quantile_compute_rank(self->fraction, lower->count + upper->count, self->method, &weight, arena);
    while (lower->count > rank + 1)
        insert_item(self, upper, remove_item(self, lower, 0));
    while (lower->count < rank + 1)
        insert_item(self, lower, remove_item(self, upper, 0));
    sumac_number value = number_copy(self->rows[lower->items[0]].number, arena);
    return self->method == QUANTILE_DISCRETE
               ? value
               : quantile_interpolate(value, upper->count ? self->rows[upper->items[0]].number : value,
                                      weight, arena);
}

void window_multiset_get_result(sumac_window_multiset *multiset, const sumac_window_results *out, size_t i)
{
    sumac_number count = number_make_narrow((int64_t)multiset->distinct_count, 0);
    if (multiset->kind == MULTISET_QUANTILE) {
        out->words[i] = compute_quantile(multiset, out->arena);
    } else if (multiset->kind == MULTISET_COUNT) {
        out->words[i] = count;
    } else if (multiset->distinct_count == 0) {
        window_results_set(out, i, nullptr, 0);
    } else if (multiset->kind == MULTISET_MODE) {
        const distinct_value *value = &multiset->values[multiset->by_frequency.items[0]];
        window_results_set(out, i, &(sumac_vector){.cells = &value->cell, .words = &value->word}, 0);
    } else {
        sumac_number sum = sum64_get_value(&multiset->sum, out->arena);
        out->words[i] = multiset->kind == MULTISET_SUM ? sum : number_divide(sum, count, out->arena);
    }
}
