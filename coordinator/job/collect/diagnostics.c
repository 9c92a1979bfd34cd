#include "coordinator/job/collect/diagnostics.h"

#include "coordinator/output/report.h"

#include <inttypes.h>

constexpr size_t UNIQUE_KEY_NOTE_MIN_ROWS = 10000;

static uint64_t get_line_number(const sumac_slice_location *slices, sumac_record_location location)
{
    return slices[location.slice_index].line_offset + location.line_offset + 1;
}

void format_text_locations(sumac_scan_stats *stats, const sumac_plan *plan,
                           const sumac_slice_location *slices, const char **locations)
{
    for (size_t i = 0; i < plan->column_count; i++) {
        sumac_record_location location = stats->columns[i].text_location;
        if (stats->columns[i].has_text && !locations[i])
            locations[i] = arena_printf(&stats->arena, "%s:%" PRIu64, slices[location.slice_index].input_name,
                                        get_line_number(slices, location))
                               .data;
    }
}

static bool fail_pivot_limit(const sumac_scan_stats *stats, const sumac_plan *plan, sumac_error *err)
{
    return sumac_fail(
        err, SUMAC_ELIMIT,
        "Pivot on a column with fewer values (sumac profile shows which), select values with --in or "
        "--where, or raise --max-pivot-columns.",
        "the pivot would have more than %" PRIu64 " columns: about %" PRIu64
        " distinct values in the first %" PRIu64 " rows",
        plan->pivot.column_limit, MIN(cardinality_estimate(&stats->pivot_values), stats->selected_row_count),
        stats->row_count);
}

static bool fail_with_scan_error(const sumac_scan_stats *stats, const sumac_slice_location *slices,
                                 sumac_error *err)
{
    const char *name = slices[stats->stop_location.slice_index].input_name;
    *err = stats->error;
    if (stats->stop_reason == STOP_INPUT_ERROR)
        return sumac_add_context(err, "%s", name);
    if (!err->hint[0] && err->code == SUMAC_EDATA)
        sumac_set_hint(err, "Fix the row, or skip bad rows with --skip-bad or --rejects FILE.");
    return sumac_add_context(err, "%s:%" PRIu64, name, get_line_number(slices, stats->stop_location));
}

bool check_scan_stats(const sumac_scan_stats *stats, const sumac_plan *plan,
                      const sumac_slice_location *slices, const char *const *locations, sumac_error *err)
{
    if (scan_stats_exceeds_pivot_limit(stats, plan))
        return fail_pivot_limit(stats, plan, err);
    if (stats->stop_reason != STOP_NONE)
        return fail_with_scan_error(stats, slices, err);
    for (size_t i = 0; i < plan->column_count; i++) {
        const sumac_column_stats *column = &stats->columns[i];
        if (column->has_text && column->null_token_count)
            return sumac_fail(
                err, SUMAC_EDATA,
                "Name the marks that mean NULL with --null TEXT and add --no-marks, or keep them "
                "all as text with --no-marks alone.",
                "%s: column \"%.*s\": \"%.*s\" is text, but the column's sample has no text, so its "
                "marks (such as NA, - and null) were read as NULL",
                locations[i], TEXT_ARG(plan->columns[i].name), TEXT_ARG(column->text));
    }
    return true;
}

static void report_null_tokens(const sumac_scan_stats *stats, const sumac_plan *plan)
{
    uint64_t null_token_count = 0;
    size_t column_count = 0;
    sumac_text name = TEXT_NULL;
    for (size_t i = 0; i < plan->column_count; i++) {
        null_token_count += stats->columns[i].null_token_count;
        if (stats->columns[i].null_token_count && column_count++ == 0)
            name = plan->columns[i].name;
    }
    if (column_count == 1)
        report_note("read %" PRIu64 " %s such as NA as NULL in column \"%.*s\"", null_token_count,
                    null_token_count == 1 ? "mark" : "marks", TEXT_ARG(name));
    else if (column_count > 1)
        report_note("read %" PRIu64 " marks such as NA as NULL in \"%.*s\" and %zu more column%s",
                    null_token_count, TEXT_ARG(name), column_count - 1, column_count > 2 ? "s" : "");
}

void report_unmatched_rows(sumac_text table_name, uint64_t row_count)
{
    if (row_count)
        report_note("%" PRIu64 " %s no match in %.*s", row_count, row_count == 1 ? "row has" : "rows have",
                    TEXT_ARG(table_name));
}

bool report_input_diagnostics(const sumac_scan_stats *stats, const sumac_plan *plan, sumac_error *err)
{
    const char *plural = stats->bad_row_count == 1 ? "" : "s";
    if (stats->bad_row_count && stats->row_count == 0)
        return sumac_fail(err, SUMAC_EDATA, "Run without --skip-bad and --rejects to see the first cause.",
                          "every row is bad: %" PRIu64 " row%s", stats->bad_row_count, plural);
    if (stats->bad_row_count)
        report_warning("skipped %" PRIu64 " bad row%s%s", stats->bad_row_count, plural,
                       plan->input.lists_rejects ? "" : "; --rejects FILE lists them");
    report_null_tokens(stats, plan);
    /* The rows that are read before a limit stops the scan depend on the partitioning. */
    for (size_t i = 0; i < plan->operator_count && !plan_is_limit_reached(plan, stats->selected_row_count);
         i++)
        if (plan->operators[i].kind == OPERATOR_JOIN && plan->operators[i].flags & JOIN_IS_LOOKUP &&
            plan->operators[i].flags & JOIN_KEEPS_UNMATCHED)
            report_unmatched_rows(plan->operators[i].table_name, stats->unmatched_counts[i]);
    uint64_t pivot_value_count = cardinality_estimate(&stats->pivot_values);
    if (pivot_value_count >= PIVOT_WARNING_COLUMNS)
        report_warning("the pivot is on %" PRIu64 " distinct values, which makes a very wide table",
                       pivot_value_count);
    return true;
}

void report_group_diagnostics(const sumac_scan_stats *stats, const sumac_plan *plan,
                              const sumac_grouping_stats *group_stats)
{
    if (group_stats->diagnostics & AGG_MIXED_KINDS)
        report_note("min or max compared numbers with text; numbers sort before text, and "
                    "try_cast(x as double) leaves the text out");
    if (plan->finalize.warns_of_unique_keys && stats->selected_row_count > UNIQUE_KEY_NOTE_MIN_ROWS &&
        group_stats->finest_group_count >= stats->selected_row_count - stats->selected_row_count / 10)
        report_note("%" PRIu64 " rows produced %" PRIu64 " groups: the key is probably an id",
                    stats->selected_row_count, group_stats->finest_group_count);
}
