#include "coordinator/job/cache/key.h"

#include "common/base/sysinfo.h"
#include "common/io/path_columns.h"
#include "proto/plan_codec.h"
#include "proto/version.h"

/* Changes with the serialization of any partial or frame between releases. */
constexpr uint64_t FRAMES_VERSION = 1;

static void pack_expr_digest(const sumac_digest *digests, sumac_expr expr, sumac_buffer *out)
{
    buffer_append(out, expr == EXPR_NONE ? &(sumac_digest){} : &digests[expr], sizeof *digests);
}

/* Node ids depend on the constants of the time range, so each is replaced by its digest. */
static sumac_expr *replace_exprs(const sumac_expr *exprs, size_t count, const sumac_digest *digests,
                                 sumac_buffer *out, sumac_arena *arena)
{
    for (size_t i = 0; i < count; i++)
        pack_expr_digest(digests, exprs[i], out);
    return ARENA_ARRAY(arena, sumac_expr, count);
}

static void replace_plan_exprs(sumac_plan *copy, const sumac_digest *digests, sumac_buffer *out,
                               sumac_arena *arena)
{
    copy->keys = replace_exprs(copy->keys, copy->key_count, digests, out, arena);
    sumac_operator_plan *operators = ARENA_ARRAY(arena, sumac_operator_plan, copy->operator_count);
    for (size_t i = 0; i < copy->operator_count; i++) {
        operators[i] = copy->operators[i];
        operators[i].exprs = replace_exprs(operators[i].exprs, operators[i].expr_count, digests, out, arena);
    }
    copy->operators = operators;
    sumac_aggregate *calls = ARENA_ARRAY(arena, sumac_aggregate, copy->aggregate_count);
    for (size_t i = 0; i < copy->aggregate_count; i++) {
        calls[i] = copy->aggregates[i];
        replace_exprs(calls[i].args, calls[i].function->arg_count + calls[i].order_count, digests, out,
                      arena);
        pack_expr_digest(digests, calls[i].filter, out);
        memset(calls[i].args, 0, sizeof calls[i].args);
        calls[i].filter = 0;
    }
    copy->aggregates = calls;
}

sumac_digest cache_hash_plan(const sumac_plan *plan, const sumac_time_filter *filter, uint64_t seed)
{
    sumac_arena arena = {};
    sumac_buffer out = {};
    const sumac_digest *digests = expr_pool_hash_nodes(plan->exprs, &arena);
    pack_text(&out, text_from_string(sumac_version));
    pack_varint(&out, FRAMES_VERSION);
    pack_expr_digest(digests, filter->time, &out);
    pack_varint(&out, filter->conjunct_count);
    replace_exprs(filter->conjuncts, filter->conjunct_count, digests, &out, &arena);

    sumac_plan copy = *plan;
    replace_plan_exprs(&copy, digests, &out, &arena);
    copy.exprs = expr_pool_new(&plan->input.time_rules);
    copy.where = copy.default_time = EXPR_NONE;
    copy.output_count = copy.limit = copy.offset = 0;
    copy.encoding = ENCODING_CSV;
    /* `now` is folded into constants. The other two affect only schemas, which are in each input's key. */
    copy.input.time_rules.now = 0;
    copy.input.sample_halvings = 0;
    copy.input.query_name_count = 0;
    plan_pack(&copy, &out);
    sumac_digest digest = digest_from_text(buffer_get_text(&out), seed);
    expr_pool_destroy(&copy.exprs);
    buffer_free(&out);
    arena_free(&arena);
    return digest;
}

static void pack_optional_string(sumac_buffer *out, const char *string)
{
    pack_text(out, string ? text_from_string(string) : TEXT_NULL);
}

static sumac_digest finish_digest(sumac_buffer *out)
{
    sumac_digest digest = digest_from_text(buffer_get_text(out), 0);
    buffer_free(out);
    return digest;
}

static bool reads_input_name(const sumac_plan *plan)
{
    for (size_t i = 0; i < plan->column_count; i++)
        if (plan->columns[i].kind != COLUMN_FIELD && column_kind_is_scanned(plan->columns[i].kind))
            return true;
    return false;
}

/* Appends the values of the plan's columns that the directories of `path` give. */
static void pack_path_columns(const sumac_plan *plan, const char *path, sumac_buffer *out)
{
    sumac_arena arena = {};
    sumac_path_columns path_columns = path_columns_parse(text_from_string(path), &arena);
    for (size_t i = 0; path_columns.count && i < plan->column_count; i++) {
        const sumac_path_column *column = path_columns_find(path_columns, plan->columns[i].name);
        if (column) {
            pack_varint(out, i);
            pack_text(out, column->value);
        }
    }
    arena_free(&arena);
}

sumac_digest cache_make_key(sumac_digest plan_digest, const sumac_plan *plan, const sumac_catalog *catalog,
                            const sumac_catalog_entry *entry, sumac_digest content)
{
    sumac_buffer out = {};
    buffer_append(&out, &plan_digest, sizeof plan_digest);
    buffer_append(&out, &content, sizeof content);
    pack_text(&out, entry->packed_schema);
    pack_path_columns(plan, entry->input.name, &out);
    if (reads_input_name(plan)) {
        const char *host = catalog_get_host_name(catalog, entry->host_index);
        pack_optional_string(&out, host ? host : sysinfo_get_hostname());
        pack_optional_string(&out, entry->input.name);
    }
    return finish_digest(&out);
}

sumac_digest cache_hash_listing(const sumac_catalog *catalog, const sumac_catalog_entry *entry)
{
    const sumac_input *input = &entry->input;
    const uint64_t status[] = {input->size, (uint64_t)input->mtime_ns, (uint64_t)input->ctime_ns,
                               input->device, input->inode};
    sumac_buffer out = {};
    buffer_append(&out, status, sizeof status);
    pack_optional_string(&out, catalog_get_host_name(catalog, entry->host_index));
    pack_optional_string(&out, input->location);
    pack_optional_string(&out, input->etag);
    return finish_digest(&out);
}

/* Some gateways give every object an ETag of zeros, and others derive it from the size and mtime. */
static bool is_content_hash(const char *etag)
{
    constexpr size_t MD5_DIGITS = 32;
    return strspn(etag, "0123456789abcdef") == MD5_DIGITS && strspn(etag, "0") < MD5_DIGITS / 2 &&
           (etag[MD5_DIGITS] == '\0' || etag[MD5_DIGITS] == '-');
}

sumac_digest cache_hash_object(const sumac_catalog *catalog, const sumac_catalog_entry *entry)
{
    if (!is_content_hash(entry->input.etag))
        return cache_hash_listing(catalog, entry);
    sumac_buffer out = {};
    pack_varint(&out, entry->input.size);
    pack_optional_string(&out, entry->input.etag);
    return finish_digest(&out);
}

sumac_digest cache_hash_input_options(sumac_input_options options, uint64_t seed)
{
    sumac_buffer out = {};
    pack_text(&out, text_from_string(sumac_version));
    pack_varint(&out, FRAMES_VERSION);
    options.time_rules.now = 0;
    input_options_pack(&options, &out);
    sumac_digest digest = digest_from_text(buffer_get_text(&out), seed);
    buffer_free(&out);
    return digest;
}

sumac_digest cache_make_schema_key(sumac_digest options_digest, const sumac_catalog *catalog,
                                   const sumac_catalog_entry *entry)
{
    sumac_buffer out = {};
    const sumac_digest digests[] = {options_digest, cache_hash_listing(catalog, entry)};
    buffer_append(&out, digests, sizeof digests);
    pack_optional_string(&out, entry->input.name);
    return finish_digest(&out);
}
