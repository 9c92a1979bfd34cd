#include "worker/scan/parquet/column.h"

#include "common/batch/batch.h"

static const sumac_value_encoding *const value_encodings[] = {
    [ENCODING_PLAIN] = &plain_encoding,
    [ENCODING_RLE] = &rle_boolean_encoding,
    [ENCODING_DELTA_BINARY_PACKED] = &delta_binary_encoding,
    [ENCODING_DELTA_LENGTH_BYTE_ARRAY] = &delta_length_encoding,
    [ENCODING_DELTA_BYTE_ARRAY] = &delta_byte_array_encoding,
    [ENCODING_BYTE_STREAM_SPLIT] = &byte_stream_split_encoding,
};

/* The memory that loading a dictionary takes for each entry, besides the page. */
constexpr size_t DICTIONARY_ENTRY_BYTES = 32;
/* Smaller dictionaries are always held in memory. */
constexpr size_t MIN_STORED_DICTIONARY_BYTES = 64 * KIB;

static bool fail_malformed_page(sumac_error *err)
{
    return parquet_fail_damaged(err, "a page's values are malformed, or fewer than its header declares");
}

static bool fail_unsupported_encoding(sumac_parquet_encoding encoding, sumac_error *err)
{
    return sumac_fail(err, SUMAC_EDATA, "Export the file with the writer's default encodings.",
                      "Parquet encoding %d is not supported for this type", encoding);
}

void column_reader_open(sumac_column_reader *reader, sumac_source *source, const sumac_column_chunk *chunk,
                        const char *prefetched)
{
    page_reader_open(&reader->pages, source, chunk, prefetched);
    stored_dictionary_free(&reader->stored_dictionary, reader->pages.store);
    reader->values.leaf = reader->conversion.leaf;
    reader->values.previous_value.len = 0;
    reader->unread_count = chunk->value_count;
    reader->skipped_count = reader->page_remaining = reader->dictionary_id = 0;
}

/* Copies `count` items into an array with one more, `last`. */
static void *append_item(const void *items, size_t count, const void *last, size_t item_size,
                         sumac_arena *arena)
{
    char *copy = arena_alloc(arena, (count + 1) * item_size);
    memcpy(mempcpy(copy, items, count * item_size), last, item_size);
    return copy;
}

[[nodiscard]] static bool load_dictionary(sumac_column_reader *reader, const sumac_page *page,
                                          sumac_error *err)
{
    if (page->encoding != ENCODING_PLAIN && page->encoding != ENCODING_PLAIN_DICTIONARY)
        return fail_unsupported_encoding(page->encoding, err);
    size_t count = page->value_count;
    if (reader->dictionary_id || count > page->data.len + 1 ||
        (!reader->values.leaf->value_bytes && count > page->data.len / sizeof(uint32_t)))
        return fail_malformed_page(err);
    reader->dictionary_size = page->value_count;
    reader->dictionary_id = dictionary_allocate_id();
    sumac_page_reader *pages = &reader->pages;
    size_t memory_bytes = page->data.len + count * DICTIONARY_ENTRY_BYTES;
    if (memory_bytes > MAX(pages->store->free_dictionary_bytes, MIN_STORED_DICTIONARY_BYTES)) {
        buffer_free(&reader->dictionary_page);
        arena_free(&reader->dictionary_arena);
        reader->stored_dictionary.value_bytes = reader->values.leaf->value_bytes;
        return stored_dictionary_load(&reader->stored_dictionary, pages->store, page->data,
                                      &pages->blocks[pages->blocks[1].data != nullptr], count, err);
    }
    pages->store->free_dictionary_bytes -= MIN(memory_bytes, pages->store->free_dictionary_bytes);
    reader->dictionary_page.len = 0;
    buffer_append_text(&reader->dictionary_page, page->data);

    sumac_arena *arena = &reader->dictionary_arena;
    arena_reset(arena);
    sumac_value_decoder decoder = {.leaf = reader->values.leaf,
                                   .in = cursor_from_text(buffer_get_text(&reader->dictionary_page))};
    const void *values = plain_encoding.decode(&decoder, count, arena);
    sumac_vector *dictionary = &reader->dictionary;
    if (!values)
        return fail_malformed_page(err);
    if (!parquet_convert_values(&reader->conversion, values, count, dictionary, arena, err))
        return false;
    if (dictionary->cells)
        dictionary->cells = append_item(dictionary->cells, count, &TEXT_NULL, sizeof(sumac_text), arena);
    else
        dictionary->words = append_item(dictionary->words, count, &WORD_NULL, sizeof(int64_t), arena);
    return true;
}

/* In a version 1 page, levels precede the values in `in` and have a length prefix. */
static sumac_rle_decoder start_levels(const sumac_page *page, sumac_text v2_levels, uint32_t max_level,
                                      sumac_cursor *in)
{
    sumac_text levels = v2_levels;
    if (page->type == PAGE_DATA && max_level)
        levels = unpack_bytes(in, parquet_load_u32(unpack_bytes(in, sizeof(uint32_t)).data));
    return rle_from_bytes(levels, parquet_get_bit_width(max_level));
}

[[nodiscard]] static bool start_data_page(sumac_column_reader *reader, const sumac_page *page,
                                          sumac_error *err)
{
    sumac_value_decoder *values = &reader->values;
    const sumac_parquet_node *leaf = values->leaf;
    if (page->type == PAGE_DATA && ((leaf->repetition_level && page->repetition_encoding != ENCODING_RLE) ||
                                    (leaf->definition_level && page->definition_encoding != ENCODING_RLE)))
        return sumac_fail(err, SUMAC_EDATA, "Export the file with a current writer.",
                          "the deprecated BIT_PACKED encoding of Parquet levels is not supported");
    values->in = cursor_from_text(page->data);
    values->value_index = 0;
    reader->repetitions = start_levels(page, page->repetition_levels, leaf->repetition_level, &values->in);
    reader->definitions = start_levels(page, page->definition_levels, leaf->definition_level, &values->in);
    reader->page_remaining = page->value_count;
    if (values->in.has_error)
        return fail_malformed_page(err);

    /* A page of only NULLs may have no value bytes, so their errors are reported when a value is decoded. */
    if (page->encoding == ENCODING_PLAIN_DICTIONARY || page->encoding == ENCODING_RLE_DICTIONARY) {
        unsigned bit_width = (uint8_t)*unpack_bytes(&values->in, 1).data;
        values->runs = rle_from_bytes(text_from_range(values->in.position, values->in.end), bit_width);
        reader->encoding = nullptr;
        return (reader->dictionary_id && bit_width <= 32) || fail_malformed_page(err);
    }
    reader->encoding = page->encoding < countof(value_encodings) ? value_encodings[page->encoding] : nullptr;
    if (!reader->encoding || !(reader->encoding->type_mask >> leaf->physical_type & 1))
        return fail_unsupported_encoding(page->encoding, err);
    if (reader->encoding->start)
        reader->encoding->start(values);
    return true;
}

[[nodiscard]] static bool advance_to_data_page(sumac_column_reader *reader, sumac_error *err)
{
    while (reader->page_remaining == 0) {
        sumac_page page;
        if (!page_reader_read(&reader->pages, reader->skipped_count, &page, err))
            return false;
        if (page.type == PAGE_DICTIONARY && !load_dictionary(reader, &page, err))
            return false;
        if (page.type != PAGE_DATA && page.type != PAGE_DATA_V2)
            continue;
        if (page.value_count <= reader->skipped_count)
            reader->skipped_count -= page.value_count;
        else if (!start_data_page(reader, &page, err))
            return false;
    }
    return true;
}

/* Consecutive entries of one page. */
typedef struct {
    size_t count, value_count;
    uint32_t *repetitions;    /* NULL if the leaf is not repeated */
    uint32_t *definitions;    /* if `repetitions` is NULL, filled only if some entry is NULL */
    sumac_selection selected; /* if `rows` is set, only those entries are returned */
} entry_run;

[[nodiscard]] static bool decode_levels(sumac_column_reader *reader, entry_run *run)
{
    uint32_t max_level = reader->values.leaf->definition_level;
    page_reader_evict(&reader->pages);
    reader->page_remaining -= run->count;
    run->value_count = run->count;
    if (run->repetitions ? !rle_decode(&reader->repetitions, run->count, run->repetitions)
                         : !max_level || rle_try_skip_repeats(&reader->definitions, run->count, max_level))
        return !run->repetitions;
    if (!rle_decode(&reader->definitions, run->count, run->definitions))
        return false;
    uint32_t value_count = 0;
    for (size_t i = 0; i < run->count; i++)
        value_count += run->definitions[i] == max_level;
    run->value_count = value_count;
    return true;
}

/* Returns an item for each entry of `run`: the next of the padded `items`, or `null_item`. */
ALWAYS_INLINE const void *insert_nulls(const void *items, const void *null_item, size_t item_size,
                                       const entry_run *run, uint32_t max_level, sumac_arena *arena)
{
    if (run->value_count == run->count)
        return items;
    char *result = arena_alloc(arena, run->count * item_size);
    const char *next = items;
    for (size_t i = 0, count = run->count; i < count; i++) {
        uintptr_t present_mask = -(uintptr_t)(run->definitions[i] == max_level);
        /* NULLs are unpredictable, so this must not be a branch. */
        uintptr_t source = ((uintptr_t)next & present_mask) | ((uintptr_t)null_item & ~present_mask);
        /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
        memcpy(result + i * item_size, (const void *)source, item_size);
        next += item_size & present_mask;
    }
    return result;
}

/* Returns a code for each of the `count` values of `run`, or only for the `selected` ones. NULL if malformed.
 */
static uint32_t *decode_value_codes(sumac_column_reader *reader, size_t count, sumac_selection selected,
                                    sumac_arena *arena)
{
    size_t code_count = selected.rows ? selected.count : count;
    uint32_t *codes = arena_alloc(arena, code_count * sizeof *codes), max_code = reader->dictionary_size - 1;
    sumac_rle_decoder *runs = &reader->values.runs;
    if (selected.rows ? !rle_decode_selected(runs, count, selected.rows, code_count, codes)
                      : !rle_decode(runs, count, codes))
        return nullptr;
    uint32_t sign_bits = 0;
    for (size_t i = 0; i < code_count; i++)
        sign_bits |= codes[i] | (max_code - codes[i]);
    return sign_bits >> 31 ? nullptr : codes;
}

/* Returns a code for each selected entry of `run`, or NULL if the page is malformed. */
static const uint32_t *decode_codes(sumac_column_reader *reader, const entry_run *run, sumac_arena *arena)
{
    if (run->value_count == run->count)
        return decode_value_codes(reader, run->count, run->selected, arena);
    const uint32_t *codes = decode_value_codes(reader, run->value_count, (sumac_selection){}, arena);
    if (!codes)
        return nullptr;
    codes = insert_nulls(codes, &reader->dictionary_size, sizeof *codes, run,
                         reader->values.leaf->definition_level, arena);
    return run->selected.rows
               ? gather_items(codes, sizeof *codes, run->selected.rows, run->selected.count, arena)
               : codes;
}

const uint32_t *column_reader_read_codes(sumac_column_reader *reader, size_t count, sumac_arena *arena)
{
    uint32_t definitions[BATCH_ROWS];
    entry_run run = {.count = count, .definitions = definitions};
    return decode_levels(reader, &run) ? decode_codes(reader, &run, arena) : nullptr;
}

/* Returns the next `count` values, or only the `selected` ones, in the form of encoding.h. NULL on error. */
static const void *decode_values(sumac_column_reader *reader, size_t count, sumac_selection selected,
                                 sumac_arena *arena, sumac_error *err)
{
    if (count == 0)
        return text_null_bytes;
    const void *items = reader->encoding ? reader->encoding->decode(&reader->values, count, arena)
                                         : decode_value_codes(reader, count, selected, arena);
    if (!items) {
        fail_malformed_page(err);
        return nullptr;
    }
    if (!reader->encoding)
        return stored_dictionary_read_values(&reader->stored_dictionary, reader->pages.store, items,
                                             selected.rows ? selected.count : count, arena, err);
    size_t value_bytes = reader->values.leaf->value_bytes;
    return !selected.rows     ? items
           : value_bytes == 8 ? gather_items(items, 8, selected.rows, selected.count, arena)
                              : gather_items(items, value_bytes ? value_bytes : sizeof(sumac_text),
                                             selected.rows, selected.count, arena);
}

[[nodiscard]] static bool read_run(sumac_column_reader *reader, entry_run run, sumac_vector *out,
                                   sumac_arena *arena, sumac_error *err)
{
    if (!decode_levels(reader, &run))
        return fail_malformed_page(err);
    size_t result_count = run.selected.rows ? run.selected.count : run.count;
    if (column_reader_has_codes(reader)) {
        sumac_dictionary_codes codes = {.dictionary_id = reader->dictionary_id,
                                        .code_count = reader->dictionary_size + 1,
                                        .codes = decode_codes(reader, &run, arena)};
        if (!codes.codes)
            return fail_malformed_page(err);
        *out = vector_from_dictionary(&reader->dictionary, codes, result_count, arena);
        return true;
    }
    bool has_nulls = run.value_count < run.count;
    const void *values =
        decode_values(reader, run.value_count, has_nulls ? (sumac_selection){} : run.selected, arena, err);
    if (!values || !parquet_convert_values(&reader->conversion, values,
                                           has_nulls ? run.value_count : result_count, out, arena, err))
        return false;
    if (!has_nulls)
        return true;
    uint32_t max_level = reader->values.leaf->definition_level;
    if (out->cells)
        out->cells = insert_nulls(out->cells, &TEXT_NULL, sizeof(sumac_text), &run, max_level, arena);
    else
        out->words = insert_nulls(out->words, &WORD_NULL, sizeof(int64_t), &run, max_level, arena);
    *out = vector_gather_rows(*out, run.selected.rows, run.selected.count, arena);
    return true;
}

bool column_reader_seek(sumac_column_reader *reader, sumac_error *err)
{
    if (LIKELY(!reader->skipped_count && reader->page_remaining))
        return true;
    if (reader->skipped_count >= reader->page_remaining) {
        reader->skipped_count -= reader->page_remaining;
        reader->page_remaining = 0;
    }
    sumac_arena scratch = {};
    bool ok = advance_to_data_page(reader, err);
    while (ok && reader->skipped_count) {
        uint32_t definitions[BATCH_ROWS];
        entry_run run = {.count = MIN(reader->skipped_count, BATCH_ROWS), .definitions = definitions};
        reader->skipped_count -= run.count;
        arena_reset(&scratch);
        ok = (decode_levels(reader, &run) &&
              (!run.value_count ||
               (reader->encoding
                    ? reader->encoding->decode(&reader->values, run.value_count, &scratch) != nullptr
                    : rle_decode_selected(&reader->values.runs, run.value_count, nullptr, 0, nullptr)))) ||
             fail_malformed_page(err);
    }
    arena_free(&scratch);
    return ok;
}

/* Copies `part` to `items` from `offset` on. Text is copied too if `is_page_ending`. */
static void store_part(const sumac_vector *part, size_t count, bool is_page_ending, void *items,
                       size_t offset, sumac_arena *arena)
{
    if (part->words)
        memcpy((int64_t *)items + offset, part->words, count * sizeof(int64_t));
    for (size_t i = 0; part->cells && i < count; i++)
        ((sumac_text *)items)[offset + i] =
            is_page_ending ? arena_copy(arena, part->cells[i]) : part->cells[i];
}

static sumac_vector vector_from_items(sumac_type type, const void *items)
{
    return type_is_text(type) ? (sumac_vector){.type = type, .cells = items}
                              : (sumac_vector){.type = type, .words = items};
}

bool column_reader_read(sumac_column_reader *reader, size_t count, sumac_levels *levels, sumac_vector *out,
                        sumac_arena *arena, sumac_error *err)
{
    uint32_t definitions[BATCH_ROWS];
    void *items = nullptr;
    reader->unread_count -= count;
    for (size_t offset = 0; offset < count;) {
        if (!column_reader_seek(reader, err))
            return false;
        entry_run run = {.count = MIN(count - offset, reader->page_remaining),
                         .repetitions = levels ? levels->repetitions + offset : nullptr,
                         .definitions = levels ? levels->definitions + offset : definitions};
        if (!read_run(reader, run, out, arena, err))
            return false;
        if (run.count == count)
            return true;
        if (!items)
            items = arena_alloc(arena, count * sizeof(sumac_text));
        store_part(out, run.count, reader->encoding && offset + run.count < count, items, offset, arena);
        offset += run.count;
    }
    *out = vector_from_items(out->type, items);
    return true;
}

/* Returns how many of the next `count` rows one run may span. A long one must decode only its selected rows.
 */
static size_t get_run_length(const sumac_column_reader *reader, size_t count)
{
    const sumac_parquet_node *leaf = reader->values.leaf;
    sumac_rle_decoder definitions = reader->definitions;
    count = MIN(count, reader->page_remaining);
    bool has_random_access = !reader->encoding || (reader->encoding == &plain_encoding && leaf->value_bytes &&
                                                   leaf->physical_type != PHYSICAL_BOOLEAN);
    return count > BATCH_ROWS && has_random_access &&
                   (!leaf->definition_level ||
                    rle_try_skip_repeats(&definitions, count, leaf->definition_level))
               ? count
               : MIN(count, BATCH_ROWS);
}

bool column_reader_read_selected(sumac_column_reader *reader, size_t count, sumac_selection selected,
                                 sumac_vector *out, sumac_arena *arena, sumac_error *err)
{
    if (!selected.rows)
        return column_reader_read(reader, count, nullptr, out, arena, err);
    uint32_t definitions[BATCH_ROWS];
    uint16_t run_rows[BATCH_ROWS];
    void *items = nullptr;
    size_t next_row = 0;
    for (size_t offset = 0; offset < selected.count;) {
        size_t first_row = selected.rows[offset], selected_count = 0;
        column_reader_skip(reader, first_row - next_row);
        if (!column_reader_seek(reader, err))
            return false;
        size_t run_length = get_run_length(reader, count - first_row);
        next_row = first_row + run_length;
        reader->unread_count -= run_length;
        for (size_t i = offset; i < selected.count && selected.rows[i] < next_row; i++)
            run_rows[selected_count++] = (uint16_t)(selected.rows[i] - first_row);
        entry_run run = {
            .count = run_length, .definitions = definitions, .selected = {run_rows, selected_count}};
        if (!read_run(reader, run, out, arena, err))
            return false;
        if (selected_count == selected.count)
            break;
        if (!items)
            items = arena_alloc(arena, selected.count * sizeof(sumac_text));
        store_part(out, selected_count, reader->encoding != nullptr, items, offset, arena);
        offset += selected_count;
    }
    if (items)
        *out = vector_from_items(out->type, items);
    column_reader_skip(reader, count - next_row);
    return true;
}

void column_reader_skip(sumac_column_reader *reader, size_t count)
{
    reader->unread_count -= count;
    reader->skipped_count += count;
}

void column_reader_free(sumac_column_reader *reader)
{
    page_reader_free(&reader->pages);
    stored_dictionary_free(&reader->stored_dictionary, reader->pages.store);
    buffer_free(&reader->values.previous_value);
    buffer_free(&reader->dictionary_page);
    arena_free(&reader->dictionary_arena);
}
