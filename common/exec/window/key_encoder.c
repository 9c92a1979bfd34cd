#include "common/exec/window/key_encoder.h"

#include "common/agg/keys.h"
#include "common/base/memory.h"
#include "common/base/pages.h"
#include "common/base/parallel.h"
#include "common/exec/records.h"
#include "common/value/column_parse.h"

constexpr size_t TASK_ROWS = 64 * KIB;
/* Until the codes are computed, a dictionary's row holds a thread index above this many bits of an entry. */
constexpr unsigned ENTRY_INDEX_BITS = 32;
constexpr size_t SCALE_COUNT = NUMBER_TAG_MASK + 1;

typedef enum : uint8_t { METHOD_NUMBERS, METHOD_TIMES, METHOD_DICTIONARY } encode_method;

typedef struct {
    /* The extremes of the words with each number tag. Times use index 0. */
    alignas(64) int64_t min_words[SCALE_COUNT], max_words[SCALE_COUNT];
    int64_t time_unit;            /* divides every time */
    sumac_group_table dictionary; /* each state is the entry's index */
    sumac_arena scratch;
    uint32_t *entry_codes;
    size_t entry_count;
} encoder_thread;

struct sumac_key_encoder {
    const sumac_window_operand *operand;
    const sumac_time_rules *rules;
    const sumac_exec_context *exec;
    sumac_key_role role;
    encode_method method;
    _Atomic sumac_encode_status status;
    size_t row_count, budget_bytes;
    uint64_t *codes;
    encoder_thread *threads;

    /* Set by key_encoder_finish. A word's value is its coefficient or time, at the common scale or unit. */
    unsigned scale;
    int64_t time_unit, min_value;
    uint64_t max_code;
    atomic_bool has_descent;
};

static encode_method choose_method(const sumac_window_operand *operand, sumac_key_role role)
{
    if (!type_is_text(operand->type))
        return operand->type == TYPE_NUMBER ? METHOD_NUMBERS : METHOD_TIMES;
    if (role != KEY_ORDER) /* 007 differs from 7 */
        return METHOD_DICTIONARY;
    return column_type_is_time(operand->hints.type) && !type_hints_needs_ranks(&operand->hints)
               ? METHOD_TIMES
               : METHOD_NUMBERS;
}

static void free_dictionaries(sumac_key_encoder *self)
{
    for (encoder_thread *thread = self->threads; thread < self->threads + self->exec->thread_count;
         thread++) {
        group_table_free(&thread->dictionary);
        arena_free(&thread->scratch);
        free(thread->entry_codes);
        thread->entry_codes = nullptr;
    }
}

sumac_key_encoder *key_encoder_new(const sumac_window_operand *operand, sumac_key_role role, size_t row_count,
                                   size_t budget_bytes, const sumac_time_rules *rules,
                                   const sumac_exec_context *exec)
{
    sumac_key_encoder *self = MEM_NEW(sumac_key_encoder);
    *self = (sumac_key_encoder){.operand = operand,
                                .rules = rules,
                                .exec = exec,
                                .role = role,
                                .method = choose_method(operand, role),
                                .row_count = row_count,
                                .budget_bytes = budget_bytes,
                                .codes = mem_map(row_count * sizeof(uint64_t)),
                                .threads = mem_map(exec->thread_count * sizeof(encoder_thread))};
    for (encoder_thread *thread = self->threads; thread < self->threads + exec->thread_count; thread++) {
        for (size_t tag = 0; tag < SCALE_COUNT; tag++)
            thread->min_words[tag] = INT64_MAX, thread->max_words[tag] = INT64_MIN;
        thread->time_unit = TIME_DAY;
        group_table_init(&thread->dictionary, sizeof(uint64_t), exec->seed);
    }
    return self;
}

void key_encoder_destroy(sumac_key_encoder **encoder)
{
    sumac_key_encoder *self = *encoder;
    if (!self)
        return;
    free_dictionaries(self);
    mem_unmap(self->threads, self->exec->thread_count * sizeof(encoder_thread));
    mem_unmap(self->codes, self->row_count * sizeof(uint64_t));
    free(self);
    *encoder = nullptr;
}

/* Returns true if each of `cells` is NULL, or else has a word. `words` may be NULL. */
static bool has_all_words(const sumac_text *cells, const int64_t *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (UNLIKELY((!words || words[i] == WORD_NULL) && !text_is_null(cells[i])))
            return false;
    return true;
}

static void observe_numbers(encoder_thread *thread, const sumac_number *numbers, size_t count)
{
    for (size_t i = 0; i < count;) {
        unsigned tag = number_get_tag(numbers[i]);
        int64_t min_word = thread->min_words[tag], max_word = thread->max_words[tag];
        for (; i < count && number_get_tag(numbers[i]) == tag; i++)
            min_word = MIN(min_word, numbers[i]), max_word = MAX(max_word, numbers[i]);
        thread->min_words[tag] = min_word, thread->max_words[tag] = max_word;
    }
}

static void observe_times(encoder_thread *thread, const int64_t *times, size_t count)
{
    int64_t min_time = thread->min_words[0], max_time = thread->max_words[0], unit = thread->time_unit;
    for (size_t i = 0; i < count; i++) {
        if (times[i] == WORD_NULL)
            continue;
        min_time = MIN(min_time, times[i]), max_time = MAX(max_time, times[i]);
        if (unit == TIME_DAY && times[i] % TIME_DAY)
            unit = TIME_SECOND;
        if (unit == TIME_SECOND && times[i] % TIME_SECOND)
            unit = 1;
    }
    thread->min_words[0] = min_time, thread->max_words[0] = max_time, thread->time_unit = unit;
}

/* Returns false if some cell is not a number or time of the encoder's method. */
static bool add_words(sumac_key_encoder *self, encoder_thread *thread, sumac_vector values, size_t count,
                      int64_t *words)
{
    bool is_text = type_is_text(values.type);
    if (is_text)
        values = vector_attach_numbers(values, self->operand->hints, count, &thread->scratch);
    if (is_text && self->method == METHOD_TIMES) {
        for (size_t i = 0; values.words && i < count; i++)
            if (values.words[i] != WORD_NULL)
                return false;
        cells_classify_times(values.cells, count, self->rules, words);
    } else if (values.words) {
        memcpy(words, values.words, count * sizeof *words);
    } else { /* vector_attach_numbers tests only the first cell, which may be NULL */
        number_parse_cells(values.cells, count, NUMBER_STYLE_UNKNOWN, words, &thread->scratch);
    }
    (self->method == METHOD_TIMES ? observe_times : observe_numbers)(thread, words, count);
    return (!is_text || has_all_words(values.cells, words, count)) &&
           thread->min_words[NUMBER_WIDE] == INT64_MAX;
}

/* Stores the index of each key's entry in `entry_indexes`, and adds the missing entries. */
static void find_entries(sumac_group_table *dictionary, const sumac_text *keys, size_t count,
                         uint64_t *entry_indexes)
{
    char *groups[BATCH_ROWS];
    size_t entry_index = dictionary->count;
    group_table_upsert(dictionary, keys, count, groups);
    for (; entry_index < dictionary->count; entry_index++)
        store_u64(group_table_get_group(dictionary, entry_index), entry_index);
    for (size_t i = 0; i < count; i++)
        entry_indexes[i] = load_u64(groups[i]);
}

static bool is_within_budget(const sumac_group_table *dictionary, size_t budget_bytes)
{
    /* The remainder is for merging the dictionaries, and for the sort keys of the entries. */
    return group_table_get_memory_usage(dictionary) <= budget_bytes / 4 &&
           dictionary->count < GROUP_TABLE_MAX_GROUPS;
}

void key_encoder_add_rows(sumac_key_encoder *encoder, size_t thread_index, size_t first_row,
                          const sumac_vector *values, size_t count)
{
    encoder_thread *thread = &encoder->threads[thread_index];
    uint64_t *codes = encoder->codes + first_row;
    if (encoder->status != ENCODE_OK)
        return;
    arena_recycle(&thread->scratch);
    if (encoder->method != METHOD_DICTIONARY) {
        if (!add_words(encoder, thread, *values, count, (int64_t *)codes))
            encoder->status = ENCODE_RESTART;
        return;
    }
    find_entries(&thread->dictionary, key_parts_from_values(values, count, &thread->scratch), count, codes);
    for (size_t i = 0; i < count; i++)
        codes[i] |= (uint64_t)thread_index << ENTRY_INDEX_BITS;
    if (!is_within_budget(&thread->dictionary, encoder->budget_bytes))
        encoder->status = ENCODE_TOO_LARGE;
}

sumac_encode_status key_encoder_get_status(const sumac_key_encoder *encoder)
{
    return encoder->status;
}

void key_encoder_restart(sumac_key_encoder *encoder)
{
    free_dictionaries(encoder);
    if (encoder->status == ENCODE_RESTART)
        encoder->method = METHOD_DICTIONARY;
    encoder->status = ENCODE_OK;
}

/* Finds the common scale or unit, and the range of the values. Returns false if that exceeds a word. */
static bool compute_value_range(sumac_key_encoder *self)
{
    const encoder_thread *end = self->threads + self->exec->thread_count;
    self->time_unit = TIME_DAY;
    for (const encoder_thread *thread = self->threads; thread < end; thread++) {
        self->time_unit = MIN(self->time_unit, thread->time_unit);
        for (unsigned scale = 0; scale <= NUMBER_MAX_SCALE; scale++)
            self->scale =
                thread->min_words[scale] <= thread->max_words[scale] ? MAX(self->scale, scale) : self->scale;
    }
    int64_t min_value = INT64_MAX, max_value = INT64_MIN, range = 0;
    for (const encoder_thread *thread = self->threads; thread < end; thread++) {
        for (unsigned scale = 0; scale <= self->scale; scale++) {
            int64_t low = thread->min_words[scale], high = thread->max_words[scale];
            if (low > high)
                continue;
            if (self->method == METHOD_TIMES)
                low /= self->time_unit, high /= self->time_unit;
            else if (self->scale - scale >= countof(number_powers_of_ten) ||
                     ckd_mul(&low, number_get_coefficient(low), number_powers_of_ten[self->scale - scale]) ||
                     ckd_mul(&high, number_get_coefficient(high), number_powers_of_ten[self->scale - scale]))
                return false;
            min_value = MIN(min_value, low), max_value = MAX(max_value, high);
        }
    }
    if (min_value <= max_value && ckd_sub(&range, max_value, min_value))
        return false;
    self->min_value = min_value;
    self->max_code = (uint64_t)range + 1; /* one more code is for NULL */
    return true;
}

/* Adds the entries of all threads to the first thread's dictionary, and sets `entry_codes` to their indexes.
 */
static bool merge_dictionaries(sumac_key_encoder *self)
{
    sumac_group_table *merged = &self->threads->dictionary;
    sumac_group_batch batch;
    uint64_t indexes[BATCH_ROWS];
    for (encoder_thread *thread = self->threads; thread < self->threads + self->exec->thread_count;
         thread++) {
        size_t entry_count = thread->entry_count = thread->dictionary.count;
        thread->entry_codes = MEM_ARRAY(uint32_t, entry_count);
        for (size_t i = 0; thread == self->threads && i < entry_count; i++)
            thread->entry_codes[i] = (uint32_t)i;
        for (size_t start = 0; thread > self->threads && start < entry_count; start += batch.count) {
            group_table_read_batch(&thread->dictionary, start, BATCH_ROWS, &batch);
            find_entries(merged, batch.keys, batch.count, indexes);
            for (size_t i = 0; i < batch.count; i++)
                thread->entry_codes[start + i] = (uint32_t)indexes[i];
            if (!is_within_budget(merged, self->budget_bytes * self->exec->thread_count))
                return false;
        }
    }
    self->max_code = merged->count - 1;
    return true;
}

/* Appends a sort record for each entry of the merged dictionary, whose payload is the entry's index. */
static void append_entry_records(sumac_key_encoder *self, sumac_buffer *records)
{
    encoder_thread *thread = self->threads;
    sumac_group_batch batch;
    for (size_t start = 0; start < thread->dictionary.count; start += batch.count) {
        group_table_read_batch(&thread->dictionary, start, BATCH_ROWS, &batch);
        arena_recycle(&thread->scratch);
        sumac_vector values;
        key_parts_to_values(batch.keys, batch.count, self->operand->type, &values, &thread->scratch);
        values = vector_attach_numbers(values, self->operand->hints, batch.count, &thread->scratch);
        for (size_t i = 0; i < batch.count; i++) {
            size_t offset = records->len;
            buffer_append(records, &(sumac_record){}, sizeof(sumac_record));
            (self->role == KEY_TIE ? sort_key_append : value_key_append)(&values, i, self->operand->direction,
                                                                         self->rules, records);
            *(sumac_record *)(records->data + offset) =
                (sumac_record){(uint32_t)(records->len - offset - sizeof(sumac_record)), sizeof(uint64_t)};
            pack_word(records, start + i);
        }
    }
}

/* Replaces each of the `entry_codes` with the dense rank of its value. */
static void rank_entries(sumac_key_encoder *self)
{
    sumac_buffer records = {};
    sumac_record_list list = {};
    append_entry_records(self, &records);
    record_list_append(&list, buffer_get_text(&records));
    record_list_sort(&list);
    uint32_t *ranks = MEM_ARRAY(uint32_t, list.count), rank = 0;
    for (size_t i = 0; i < list.count; i++) {
        const sumac_record *record = list.entries[i].record;
        rank += i > 0 && !text_equal(record_get_key(record), record_get_key(list.entries[i - 1].record));
        ranks[load_u64(record_get_payload(record).data)] = rank;
    }
    for (size_t thread_index = 0; thread_index < self->exec->thread_count; thread_index++) {
        encoder_thread *thread = &self->threads[thread_index];
        for (size_t i = 0; i < thread->entry_count; i++)
            thread->entry_codes[i] = ranks[thread->entry_codes[i]];
    }
    self->max_code = rank;
    free(ranks);
    record_list_free(&list);
    buffer_free(&records);
}

sumac_encode_status key_encoder_finish(sumac_key_encoder *encoder)
{
    if (encoder->status == ENCODE_OK && encoder->method != METHOD_DICTIONARY && !compute_value_range(encoder))
        encoder->status = ENCODE_RESTART;
    if (encoder->status == ENCODE_OK && encoder->method == METHOD_DICTIONARY && !merge_dictionaries(encoder))
        encoder->status = ENCODE_TOO_LARGE;
    return encoder->status;
}

/* `time_unit` is 0 for numbers. It is a constant, so that the division is a multiplication. */
ALWAYS_INLINE void encode_words(const sumac_key_encoder *self, uint64_t *codes, size_t count,
                                int64_t time_unit)
{
    const sumac_sort_direction direction = self->operand->direction;
    const uint64_t null_code = direction.nulls_first ? 0 : self->max_code,
                   min_value = (uint64_t)self->min_value;
    const uint64_t first_code = direction.nulls_first + (direction.is_descending ? self->max_code - 1 : 0);
    const unsigned scale = self->scale;
    for (size_t i = 0; i < count; i++) {
        int64_t word = (int64_t)codes[i];
        if (UNLIKELY(word == WORD_NULL)) {
            codes[i] = null_code;
            continue;
        }
        int64_t value =
            time_unit ? word / time_unit
                      : number_get_coefficient(word) * number_powers_of_ten[scale - number_get_tag(word)];
        uint64_t distance = (uint64_t)value - min_value;
        codes[i] = direction.is_descending ? first_code - distance : first_code + distance;
    }
}

[[nodiscard]] static bool encode_task_rows(void *context, size_t thread_index, size_t task_index,
                                           sumac_error *err)
{
    (void)thread_index, (void)err;
    sumac_key_encoder *self = context;
    uint64_t *codes = self->codes + task_index * TASK_ROWS;
    size_t count = MIN(TASK_ROWS, self->row_count - task_index * TASK_ROWS);
    if (self->method == METHOD_DICTIONARY)
        for (size_t i = 0; i < count; i++)
            codes[i] = self->threads[codes[i] >> ENTRY_INDEX_BITS].entry_codes[(uint32_t)codes[i]];
    else if (self->method == METHOD_NUMBERS)
        encode_words(self, codes, count, 0);
    else if (self->time_unit == TIME_DAY)
        encode_words(self, codes, count, TIME_DAY);
    else if (self->time_unit == TIME_SECOND)
        encode_words(self, codes, count, TIME_SECOND);
    else
        encode_words(self, codes, count, 1);
    size_t sorted_count = 1;
    while (sorted_count < count && codes[sorted_count - 1] <= codes[sorted_count])
        sorted_count++;
    if (sorted_count < count)
        self->has_descent = true;
    return true;
}

bool key_encoder_compute_codes(sumac_key_encoder *encoder, sumac_key_codes *codes, sumac_error *err)
{
    if (encoder->method == METHOD_DICTIONARY && encoder->role != KEY_PARTITION)
        rank_entries(encoder);
    if (!parallel_run(encoder->exec->thread_count, (encoder->row_count + TASK_ROWS - 1) / TASK_ROWS,
                      encode_task_rows, encoder, err))
        return false;
    free_dictionaries(encoder);
    *codes = (sumac_key_codes){encoder->codes, get_bit_width(encoder->max_code), !encoder->has_descent};
    for (size_t row = TASK_ROWS; row < encoder->row_count; row += TASK_ROWS)
        codes->is_sorted &= encoder->codes[row - 1] <= encoder->codes[row];
    return true;
}
