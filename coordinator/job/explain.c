/* The inputs and partitions sections of --explain. */
#include "common/batch/escape.h"
#include "coordinator/job/partitioning.h"

#include <inttypes.h>

constexpr size_t MAX_LISTED_INPUTS = 10000;
constexpr size_t MAX_LISTED_PARTITIONS = 20;

static void append_input_name(const sumac_catalog *catalog, const sumac_catalog_entry *entry,
                              sumac_buffer *out)
{
    const char *host = catalog_get_host_name(catalog, entry->host_index);
    if (host) {
        escape_controls(out, text_from_string(host));
        buffer_append_byte(out, ':');
    }
    escape_controls(out, text_from_string(entry->input.name));
}

static void explain_input(const sumac_catalog *catalog, const sumac_catalog_entry *entry, sumac_buffer *out)
{
    const sumac_input_schema *schema = entry->schema;
    buffer_printf(out, "  ");
    append_input_name(catalog, entry, out);
    buffer_printf(out, ": %s", schema->is_empty ? "empty" : input_format_get_name(schema->format));
    if (schema->format == FORMAT_CSV && !schema->is_empty) {
        buffer_printf(out, ", separator '");
        escape_controls(out, (sumac_text){&schema->delimiter, 1});
        buffer_append_byte(out, '\'');
    }
    if (!schema->is_empty)
        buffer_printf(out, ", %zu column%s", schema->column_count, schema->column_count == 1 ? "" : "s");
    if (entry->input.kind == INPUT_PIPE)
        buffer_printf(out, ", from a pipe\n");
    else
        buffer_printf(out, ", %" PRIu64 " bytes%s\n", entry->input.size,
                      schema->is_decoded ? " before decoding" : "");
}

static void explain_partition(const sumac_catalog *catalog, const sumac_input_range *range,
                              sumac_partition partition, sumac_buffer *out)
{
    buffer_printf(out, "  ");
    append_input_name(catalog, catalog_get_entry(catalog, range->input_index), out);
    if (range->kind == INPUT_RANGE_STREAM)
        buffer_printf(out, ": cut into blocks as it is read\n");
    else if (partition.range_count > 1)
        buffer_printf(out, " and %zu more: whole\n", partition.range_count - 1);
    else if (range->kind == INPUT_RANGE_UNSPLITTABLE)
        buffer_printf(out, ": whole\n");
    else
        buffer_printf(out, ": bytes %" PRIu64 " to %" PRIu64 "\n", partition.start,
                      MIN(partition.end, range->end));
}

void stage_explain(sumac_stage *stage, sumac_buffer *out)
{
    const sumac_catalog *catalog = &stage->catalog;
    buffer_printf(out, "inputs:\n");
    for (size_t i = 0; i < MIN(catalog->count, MAX_LISTED_INPUTS); i++)
        explain_input(catalog, catalog_get_entry(catalog, i), out);
    if (catalog->count > MAX_LISTED_INPUTS)
        buffer_printf(out, "  and %zu more\n", catalog->count - MAX_LISTED_INPUTS);
    buffer_printf(out, "partitions:\n");
    sumac_partitioning partitioning = partitioning_from_stage(stage);
    uint64_t partition_count = 0;
    for (const sumac_input_range *range; (range = partitioner_peek_range(&partitioning.partitioner));
         partition_count++) {
        sumac_partition partition = partitioning_pop_partition(&partitioning, stage);
        if (partition_count < MAX_LISTED_PARTITIONS)
            explain_partition(catalog, range, partition, out);
    }
    if (partition_count > MAX_LISTED_PARTITIONS)
        buffer_printf(out, "  and %" PRIu64 " more\n", partition_count - MAX_LISTED_PARTITIONS);
    if (partition_count == 0)
        buffer_printf(out, "  none\n");
}
