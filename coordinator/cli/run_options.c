/* The limits that follow from --memory. */
#include "common/base/sysinfo.h"
#include "coordinator/cli/command.h"

/* The memory that one term of a query takes in the syntax trees and the plans of a job. */
constexpr size_t TERM_MEMORY_BYTES = 2 * KIB;
/* A query of this size is within the limits of any budget. */
constexpr size_t SMALL_QUERY_BYTES = 32 * KIB;

uint64_t run_options_get_memory_bytes(const sumac_run_options *options)
{
    return options->memory_bytes ? options->memory_bytes : sysinfo_get_memory_bytes() / 2;
}

size_t run_options_get_max_query_bytes(const sumac_run_options *options)
{
    return run_options_get_memory_bytes(options) / 6;
}

bool run_options_limit_query(const sumac_run_options *options, size_t *max_term_count, sumac_error *err)
{
    if (options->query_bytes <= SMALL_QUERY_BYTES)
        return true;
    *max_term_count = run_options_get_memory_bytes(options) / TERM_MEMORY_BYTES;
    return options->query_bytes <= run_options_get_max_query_bytes(options) ||
           sumac_fail(err, SUMAC_ELIMIT, "Raise --memory, or join a file that holds the values.",
                      "the query is over the limit of a sixth of the memory budget");
}
