/* The schemas of a catalog's inputs. Equal ones are stored once, and planned once. */
#include "common/base/digest.h"
#include "common/io/path_columns.h"
#include "coordinator/job/catalog.h"
#include "coordinator/sql/binder/path_schema.h"
#include "proto/plan_codec.h"

#include <ctype.h>

/* Past this size, schemas lose the fields that the query cannot name. It does not depend on --memory. */
constexpr size_t UNPRUNED_SCHEMA_BYTES = MIB;
constexpr size_t WORD_FILTER_BITS = 8 * MIB;

/* Removes the first word from `*text` and returns its bit in the word filter, or SIZE_MAX if there is none.
 */
static size_t pop_word_bit(sumac_text *text)
{
    uint64_t hash = 0;
    for (; text->len; text_advance(text, 1)) {
        unsigned char byte = (unsigned char)text->data[0];
        if (isalnum(byte) || byte == '_' || byte >= 0x80)
            hash = ((hash ^ (uint64_t)tolower(byte)) * 0x9e3779b97f4a7c15) | 1;
        else if (hash)
            break;
    }
    return hash ? (hash >> 32) % WORD_FILTER_BITS : SIZE_MAX;
}

static void add_words(uint8_t *filter, sumac_text text)
{
    for (size_t bit; (bit = pop_word_bit(&text)) != SIZE_MAX;)
        filter[bit / 8] |= (uint8_t)(1U << bit % 8);
}

/* A query names a field by all of its words, though perhaps apart, as in a->'b'. */
static bool may_be_used(const sumac_catalog *catalog, const sumac_input_column *column)
{
    if ((catalog->options->has_since || catalog->options->has_until) &&
        column_type_is_time(column->hints.type))
        return true;
    sumac_text name = column->name;
    for (size_t bit; (bit = pop_word_bit(&name)) != SIZE_MAX;)
        if (!(catalog->word_filter[bit / 8] >> bit % 8 & 1))
            return false;
    return true;
}

/* Returns `packed` without its unused fields, if its format finds fields by name. */
static sumac_text prune_schema(sumac_catalog *catalog, sumac_text packed, sumac_arena *scratch)
{
    sumac_input_schema schema = *input_schema_unpack(packed, scratch);
    if (!schema.is_open_ended || schema.is_sequential || schema.parsed_count)
        return packed;
    if (!catalog->word_filter) {
        catalog->word_filter = ARENA_ARRAY(&catalog->arena, uint8_t, WORD_FILTER_BITS / 8);
        add_words(catalog->word_filter, TEXT("time"));
        for (size_t i = 0; i < catalog->query_texts.count; i++)
            add_words(catalog->word_filter, text_from_string(catalog->query_texts.items[i]));
    }
    size_t used_count = 0;
    for (size_t i = 0; i < schema.column_count; i++)
        if (may_be_used(catalog, &schema.columns[i]))
            schema.columns[used_count++] = schema.columns[i];
    schema.column_count = used_count;
    return input_schema_pack(&schema, scratch);
}

bool catalog_set_schema(sumac_catalog *catalog, sumac_catalog_entry *entry, sumac_text packed,
                        sumac_error *err)
{
    sumac_arena *arena = &catalog->arena, scratch = {};
    if (catalog->query_texts.count && catalog->schema_bytes > UNPRUNED_SCHEMA_BYTES)
        packed = prune_schema(catalog, packed, &scratch);
    sumac_digest digest = digest_from_text(packed, 0);
    size_t index =
        hash_map_insert(&catalog->schema_indexes, arena, HASH_MAP_KEY(digest), catalog->schema_count);
    if (index == catalog->schema_count) {
        sumac_catalog_schema *added = ARENA_PUSH(arena, catalog->schemas, catalog->schema_count);
        *added = (sumac_catalog_schema){input_schema_unpack(packed, arena), arena_copy(arena, packed)};
        catalog->schema_bytes +=
            2 * packed.len + sizeof *added->schema + added->schema->column_count * sizeof(sumac_input_column);
    }
    entry->schema = catalog->schemas[index].schema;
    entry->packed_schema = catalog->schemas[index].packed;
    arena_free(&scratch);
    return index == 0 || !catalog->memory_bytes || catalog->schema_bytes <= catalog->memory_bytes / 4 ||
           sumac_fail(err, SUMAC_ELIMIT, "Raise --memory, or name the columns that the query needs.",
                      "the inputs up to %s have too many different columns for the memory budget",
                      entry->input.name);
}

/* Appends what the planner derives from the key=value components of `directory`: their names and types. */
static void pack_path_types(const sumac_catalog *catalog, sumac_text directory, sumac_buffer *out)
{
    sumac_arena scratch = {};
    sumac_path_columns columns = path_columns_parse(directory, &scratch);
    for (size_t i = 0; i < columns.count; i++) {
        sumac_input_column column = path_column_infer_type(&columns.items[i], catalog->options, &scratch);
        pack_text(out, column.name);
        pack_type_hints(out, &column.hints);
    }
    arena_free(&scratch);
}

sumac_planner_input *catalog_list_schemas(sumac_catalog *catalog, size_t *count)
{
    sumac_planner_input *inputs = nullptr;
    sumac_arena scratch = {};
    sumac_hash_map indexes = {};
    sumac_buffer key = {};
    sumac_text previous_directory = TEXT_NULL;
    *count = 0;
    buffer_append(&key, &(uintptr_t){0}, sizeof(uintptr_t));
    for (size_t i = 0; i < catalog->count; i++) {
        const sumac_catalog_entry *entry = catalog_get_entry(catalog, i);
        const char *name = entry->input.name, *slash = strrchr(name, '/');
        sumac_text directory = text_from_range(name, slash ? slash + 1 : name);
        if (!text_equal(directory, previous_directory)) {
            key.len = sizeof(uintptr_t);
            pack_path_types(catalog, previous_directory = directory, &key);
        }
        *(uintptr_t *)key.data = (uintptr_t)entry->schema;
        size_t index = hash_map_insert(&indexes, &scratch, buffer_get_text(&key), *count);
        if (index >= *count)
            *ARENA_PUSH(&catalog->arena, inputs, *count) =
                (sumac_planner_input){.name = name, .schema = entry->schema};
        else
            inputs[index].repeat_count++;
    }
    buffer_free(&key);
    arena_free(&scratch);
    return inputs;
}
