#include "common/exec/operators/join_index.h"

#include "common/batch/batch.h"
#include "common/expr/padded_text.h"
#include "common/value/ip.h"
#include "common/value/order.h"

constexpr size_t FIRST_V6_CLASS = 33;
constexpr size_t PREFIX_KEY_BYTES = 1 + sizeof(sumac_u128);

static size_t get_prefix_class(sumac_ip ip)
{
    return ip.length + (ip.is_v6 ? FIRST_V6_CLASS : 0);
}

/* Writes the class of `prefix` and its significant bytes to the PREFIX_KEY_BYTES at `dest`. */
static sumac_text encode_prefix(sumac_ip prefix, char *dest)
{
    *dest = (char)get_prefix_class(prefix);
    store_u64(dest + 1, __builtin_bswap64((uint64_t)(prefix.bits >> 64)));
    store_u64(dest + 9, __builtin_bswap64((uint64_t)prefix.bits));
    return (sumac_text){dest, 1 + (prefix.length + 7U) / 8};
}

/* Returns the bit of the prefix `bits` in `prefix_filter`. */
static inline size_t get_filter_bit(const sumac_join_index *index, sumac_u128 bits, size_t prefix_class)
{
    uint64_t word = (uint64_t)(bits >> 64) ^ hash_fibonacci((uint64_t)bits + prefix_class);
    return hash_fibonacci(word ^ word >> 32) >> index->prefix_filter_shift;
}

static void allocate_prefix_filter(sumac_join_index *index, size_t row_count)
{
    constexpr size_t MIN_BITS_PER_ROW = 8;
    size_t word_count = 1;
    for (index->prefix_filter_shift = 64 - 6; 64 * word_count < MIN_BITS_PER_ROW * row_count; word_count *= 2)
        index->prefix_filter_shift--;
    index->prefix_filter = ARENA_ARRAY(&index->arena, uint64_t, word_count);
}

/* Returns false if `cell` is no address, and then sets `err->code` unless it stands for NULL. */
static bool parse_address(const sumac_plan *plan, sumac_text cell, sumac_ip *ip, sumac_error *err)
{
    if (LIKELY(ip_parse_prefix(cell, ip)) || ip_parse_prefix(text_trim(cell), ip))
        return true;
    if (cell.len && (plan->input.no_default_null_tokens || !cell_is_null_token(cell)))
        sumac_fail(err, SUMAC_EDATA,
                   "An address is written as 10.1.2.3 or 2001:db8::1, and a prefix as 10.0.0.0/8.",
                   "\"%.*s\" is not an IP address", TEXT_ARG(cell));
    return false;
}

bool join_index_fail_duplicate(const sumac_join_index *index, const sumac_vector *keys, size_t row,
                               sumac_error *err)
{
    sumac_buffer key = {};
    for (size_t i = 0; i < join_count_keys(index->spec); i++) {
        if (keys[i].type == TYPE_BOOL) /* the constant key of a join without an equality */
            continue;
        buffer_printf(&key, key.len ? ", \"" : " for \"");
        vector_format(&keys[i], row, &index->plan->input.time_rules.zone, &key);
        buffer_append_byte(&key, '"');
    }
    sumac_fail(err, SUMAC_EDATA,
               "--join needs at most one match for each row. Add a key, or use JOIN in `sumac sql`, which "
               "repeats the row.",
               "%.*s has several rows%.*s", TEXT_ARG(index->spec->table_name),
               TEXT_ARG(key.len ? buffer_get_text(&key) : TEXT(" that match")));
    buffer_free(&key);
    return false;
}

/* Replaces `prefixes` with their encoded form. */
[[nodiscard]] static bool encode_build_prefixes(sumac_join_index *index, sumac_vector *prefixes,
                                                size_t row_count, sumac_arena *arena, sumac_error *err)
{
    sumac_text *encoded = arena_alloc(arena, row_count * sizeof *encoded);
    err->code = SUMAC_OK;
    for (size_t row = 0; row < row_count; row++) {
        sumac_ip prefix;
        encoded[row] = TEXT_NULL;
        if (parse_address(index->plan, prefixes->cells[row], &prefix, err)) {
            index->has_prefix_class[get_prefix_class(prefix)] = true;
            prefix = ip_truncate(prefix, prefix.length);
            size_t bit = get_filter_bit(index, prefix.bits, get_prefix_class(prefix));
            index->prefix_filter[bit / 64] |= UINT64_C(1) << bit % 64;
            encoded[row] = encode_prefix(prefix, arena_alloc(arena, PREFIX_KEY_BYTES));
        } else if (err->code != SUMAC_OK) {
            return sumac_add_context(err, "%.*s", TEXT_ARG(index->spec->table_name));
        }
    }
    prefixes->cells = encoded;
    return true;
}

static void detect_null_tokens(sumac_join_index *index, const sumac_vector *outputs, size_t row_count)
{
    for (size_t i = 0; i < index->spec->output_count && !index->plan->input.no_default_null_tokens; i++) {
        if (outputs[i].type != TYPE_CELL ||
            index->plan->columns[index->spec->output_columns[i]].hints.has_text)
            continue;
        for (size_t row = 0; row < row_count && !index->has_null_token[i]; row++)
            index->has_null_token[i] =
                !text_is_null(outputs[i].cells[row]) && cell_is_null_token(outputs[i].cells[row]);
    }
}

[[nodiscard]] static bool insert_batch(sumac_join_index *index, sumac_text packed, size_t row_count,
                                       sumac_arena *arena, sumac_error *err)
{
    const sumac_operator_plan *spec = index->spec;
    size_t key_count = join_count_keys(spec), column_count = key_count + spec->output_count;
    sumac_vector *columns = ARENA_ARRAY(arena, sumac_vector, column_count),
                 *parts = ARENA_ARRAY(arena, sumac_vector, key_count);
    for (size_t i = 0; i < column_count; i++)
        if (!batch_unpack_column(packed, i, index->types[i], &columns[i], arena))
            return sumac_fail(err, SUMAC_EDATA, nullptr, "column %zu of the build side of a join is corrupt",
                              i);
    memcpy(parts, columns, key_count * sizeof *parts);
    if (spec->flags & JOIN_HAS_PREFIX &&
        !encode_build_prefixes(index, &parts[key_count - 1], row_count, arena, err))
        return false;
    detect_null_tokens(index, columns + key_count, row_count);
    size_t duplicate_row = join_table_insert(
        index->table, join_keys_encode(parts, key_count, row_count, arena), columns + key_count, row_count);
    return duplicate_row == SIZE_MAX ||
           (spec->flags & (JOIN_IS_LOOKUP | JOIN_HAS_CONDITION)) != JOIN_IS_LOOKUP ||
           join_index_fail_duplicate(index, columns, duplicate_row, err);
}

bool join_index_load(sumac_join_index *index, sumac_error *err)
{
    const sumac_operator_plan *spec = index->spec;
    size_t key_count = join_count_keys(spec), column_count = key_count + spec->output_count,
           total_row_count = 0, row_count;
    index->types = ARENA_ARRAY(&index->arena, sumac_type, column_count);
    index->has_null_token = ARENA_ARRAY(&index->arena, bool, spec->output_count);
    for (size_t i = 0; i < column_count; i++)
        index->types[i] = i < key_count ? expr_pool_get_type(index->plan->exprs, spec->exprs[i])
                                        : index->plan->columns[spec->output_columns[i - key_count]].type;
    sumac_text packed, remaining = spec->table;
    while (remaining.len && batch_pop_packed(&remaining, column_count, &packed, &row_count))
        total_row_count += row_count;
    if (remaining.len || total_row_count > spec->table.len)
        return sumac_fail(err, SUMAC_EDATA, nullptr, "the build side of a join is corrupt at byte %zu",
                          spec->table.len - remaining.len);

    if (spec->flags & JOIN_HAS_PREFIX)
        allocate_prefix_filter(index, total_row_count);
    index->table = join_table_new(index->types + key_count, spec->output_count, total_row_count);
    sumac_arena scratch = {};
    bool ok = true;
    for (remaining = spec->table;
         ok && remaining.len && batch_pop_packed(&remaining, column_count, &packed, &row_count);
         arena_recycle(&scratch))
        ok = insert_batch(index, packed, row_count, &scratch, err);
    arena_free(&scratch);
    if (ok)
        join_table_finish(index->table);
    else
        join_table_destroy(&index->table);
    return ok;
}

void join_index_free(sumac_join_index *index)
{
    join_table_destroy(&index->table);
    arena_free(&index->arena);
}

/* The probe rows that have a valid address, and may still match a shorter prefix. */
typedef struct {
    sumac_ip addresses[BATCH_ROWS];
    uint16_t rows[BATCH_ROWS];
    size_t count;
} address_list;

/* Probes for the prefixes of `prefix_class`, and stores each match in `heads`. If `removes_matched`, its row
 * leaves `pending`. */
static void probe_prefix_class(const sumac_join_index *index, const sumac_vector *keys, size_t prefix_class,
                               address_list *pending, bool removes_matched, sumac_join_row *heads,
                               sumac_arena *arena)
{
    size_t key_count = join_count_keys(index->spec), count = 0, retained_count = 0;
    bool is_v6 = prefix_class >= FIRST_V6_CLASS;
    unsigned length = (unsigned)(prefix_class - (is_v6 ? FIRST_V6_CLASS : 0));
    const sumac_u128 mask = ip_truncate((sumac_ip){.bits = ~(sumac_u128)0, .is_v6 = is_v6}, length).bits;
    uint16_t rows[BATCH_ROWS];
    for (size_t i = 0; i < pending->count; i++) {
        const sumac_ip *ip = &pending->addresses[rows[count] = pending->rows[i]];
        size_t bit = get_filter_bit(index, ip->bits & mask, prefix_class);
        bool may_match = index->prefix_filter[bit / 64] >> bit % 64 & 1;
        count += may_match & (ip->is_v6 == is_v6) & (ip->length >= length);
    }
    if (count == 0)
        return;
    sumac_text prefixes[BATCH_ROWS];
    char *bytes = arena_alloc(arena, count * PREFIX_KEY_BYTES);
    for (size_t i = 0; i < count; i++)
        prefixes[i] =
            encode_prefix(ip_truncate(pending->addresses[rows[i]], length), bytes + i * PREFIX_KEY_BYTES);
    sumac_vector *parts = ARENA_ARRAY(arena, sumac_vector, key_count);
    for (size_t i = 0; i + 1 < key_count; i++)
        parts[i] = vector_gather_rows(keys[i], rows, count, arena);
    parts[key_count - 1] = (sumac_vector){.type = TYPE_TEXT, .cells = prefixes};
    sumac_join_row matches[BATCH_ROWS];
    join_table_probe(index->table, join_keys_encode(parts, key_count, count, arena), count, matches);
    for (size_t i = 0; i < count; i++)
        heads[rows[i]] = matches[i];
    for (size_t i = 0; removes_matched && i < pending->count; i++) {
        pending->rows[retained_count] = pending->rows[i];
        retained_count += heads[pending->rows[i]] == JOIN_NO_ROW;
    }
    pending->count = removes_matched ? retained_count : pending->count;
}

static sumac_join_matches probe_prefixes(const sumac_join_index *index, const sumac_vector *keys,
                                         const sumac_operator_batch *input, sumac_bad_records *bad_records,
                                         sumac_arena *arena)
{
    size_t probe_count = input->rows.count, list_count = 0;
    address_list pending;
    pending.count = 0;
    bool has_family[2] = {};
    sumac_error cause;
    for (size_t i = 0; i < probe_count; i++) {
        cause.code = SUMAC_OK;
        if (parse_address(index->plan, keys[join_count_keys(index->spec) - 1].cells[i], &pending.addresses[i],
                          &cause)) {
            pending.rows[pending.count++] = (uint16_t)i;
            has_family[pending.addresses[i].is_v6] = true;
        } else if (cause.code != SUMAC_OK) {
            bad_records_add(bad_records, input, selection_get_row(input->rows, i), &cause);
        }
    }
    uint8_t classes[PREFIX_CLASS_COUNT];
    size_t class_count = 0;
    for (size_t i = PREFIX_CLASS_COUNT; i-- > 0;)
        if (index->has_prefix_class[i] && has_family[i >= FIRST_V6_CLASS])
            classes[class_count++] = (uint8_t)i;
    bool needs_longest_only = (index->spec->flags & (JOIN_IS_LOOKUP | JOIN_HAS_CONDITION)) == JOIN_IS_LOOKUP;
    list_count = needs_longest_only ? 1 : MAX(class_count, 1);
    sumac_join_row *rows = ARENA_ARRAY(arena, sumac_join_row, list_count * probe_count);
    for (size_t i = 0; i < class_count && pending.count; i++)
        probe_prefix_class(index, keys, classes[i], &pending, needs_longest_only,
                           rows + (needs_longest_only ? 0 : i * probe_count), arena);
    return (sumac_join_matches){rows, list_count, probe_count};
}

sumac_join_matches join_index_probe(const sumac_join_index *index, const sumac_vector *keys,
                                    const sumac_operator_batch *input, sumac_bad_records *bad_records,
                                    sumac_arena *arena)
{
    if (index->spec->flags & JOIN_HAS_PREFIX)
        return probe_prefixes(index, keys, input, bad_records, arena);
    size_t probe_count = input->rows.count;
    sumac_join_row *rows = arena_alloc(arena, probe_count * sizeof *rows);
    join_table_probe(index->table, join_keys_encode(keys, join_count_keys(index->spec), probe_count, arena),
                     probe_count, rows);
    return (sumac_join_matches){rows, 1, probe_count};
}
