/* Writes a self-contained HTML page: the files in page/, with the result embedded as JSON. */
#include "common/batch/escape.h"
#include "coordinator/output/chart/svg.h"
#include "coordinator/output/column_format.h"

#include <stdlib.h>

/* A browser loads the whole result into memory, and its maximum scroll height is about MAX_ROWS rows. */
constexpr size_t MAX_ROWS = 500000;
constexpr int MAX_MIB = 128;

static const unsigned char page_html[] = {
#embed "page/page.html" suffix(, 0)
};
static const unsigned char page_css[] = {
#embed "page/page.css" suffix(, 0)
};
/* The page's modules, each after those that it imports. */
static const unsigned char page_modules[] = {
#embed "page/cells.js" suffix(, )
#embed "page/model.js" suffix(, )
#embed "page/columns.js" suffix(, )
#embed "page/grid.js" suffix(, )
#embed "page/export.js" suffix(, )
#embed "page/view.js" suffix(, )
#embed "page/main.js" suffix(, 0)
};

static bool is_script_safe(int32_t character)
{
    return character != '"' && character != '\\' && character != '<' && character != '>' && character != '&';
}

static void append_unicode_escape(sumac_buffer *out, int32_t character, sumac_text bytes)
{
    (void)bytes;
    buffer_printf(out, "\\u%04x", (unsigned)character);
}

/* Appends `text` as a JSON string, escaped so that it cannot close the enclosing script element. */
static void append_json_string(sumac_buffer *out, sumac_text text, sumac_buffer *scratch)
{
    scratch->len = 0;
    escape_controls(scratch, text);
    buffer_append_byte(out, '"');
    escape_text(out, buffer_get_text(scratch), is_script_safe, append_unicode_escape);
    buffer_append_byte(out, '"');
}

static const char *format_bool(bool value)
{
    return value ? "true" : "false";
}

static void append_pivot_metadata(const sumac_result *result, sumac_buffer *out, sumac_buffer *scratch)
{
    buffer_printf(out, ",\"pivot\":{\"key\":");
    append_json_string(out, result->schema.pivot_key_name, scratch);
    buffer_printf(out, ",\"measures\":[");
    for (size_t i = 0; i < result->schema.pivot_measure_count; i++) {
        buffer_append(out, ",", i > 0);
        append_json_string(out, result->schema.pivot_measure_names[i], scratch);
    }
    buffer_printf(out, "]}");
}

static void append_metadata(const sumac_result *result, const sumac_column_format *formats, sumac_buffer *out,
                            sumac_buffer *scratch)
{
    buffer_printf(out, "\"title\":");
    append_json_string(out, text_from_string(result->title), scratch);
    if (result->schema.is_pivot)
        append_pivot_metadata(result, out, scratch);
    buffer_printf(out, ",\"keys\":[");
    for (size_t i = 0; i < result->key_count; i++)
        buffer_printf(out, "%s%zu", i ? "," : "", result->key_indexes[i]);
    buffer_printf(out, "],\"fields\":[");
    for (size_t i = 0; i < result->visible_count; i++) {
        const sumac_column_format *format = &formats[i];
        buffer_printf(out,
                      "%s{\"isTotal\":%s,\"isNumber\":%s,\"isInexact\":%s,\"isGrouped\":%s,"
                      "\"integerWidth\":%zu,\"decimals\":%zu,\"name\":",
                      i ? "," : "", format_bool(result->visible_fields[i].is_total),
                      format_bool(!format->has_text), format_bool(format->is_inexact),
                      format_bool(format->is_grouped), format->integer_width, format->decimals);
        append_json_string(out, result->visible_fields[i].name, scratch);
        buffer_append_byte(out, '}');
    }
    buffer_append_byte(out, ']');
}

/* Appends a JSON array. A rolled-up key is 0. Numbers are written as strings to preserve their precision. */
static void append_row(const sumac_display_cell *cells, size_t count, sumac_buffer *out,
                       sumac_buffer *scratch)
{
    buffer_append_text(out, TEXT("\n["));
    for (size_t i = 0; i < count; i++) {
        buffer_append(out, ",", i > 0);
        if (cells[i].kind == DISPLAY_NULL || cells[i].kind == DISPLAY_ALL)
            buffer_append_text(out, cells[i].kind == DISPLAY_ALL ? TEXT("0") : TEXT("null"));
        else
            append_json_string(out, cells[i].text, scratch);
    }
    buffer_append_byte(out, ']');
}

[[nodiscard]] static bool write_result_json(sumac_result *result, sumac_error *err)
{
    sumac_column_format *formats = column_formats_compute(result, err);
    if (!formats)
        return false;
    sumac_buffer *out = &result->sink.pending, scratch = {};
    buffer_append_byte(out, '{');
    append_metadata(result, formats, out, &scratch);
    free(formats);
    buffer_printf(out, ",\"rows\":[");
    sumac_spool_reader reader = spool_reader_open(&result->spool);
    bool ok = true;
    while (ok && spool_read_next_row(&reader, err)) {
        buffer_append(out, ",", reader.offset > 0);
        append_row(reader.cells, result->visible_count, out, &scratch);
        ok = sink_flush_if_full(&result->sink, err);
    }
    buffer_printf(out, "]}");
    buffer_free(&scratch);
    return spool_reader_close(&reader) && ok;
}

/* Appends `page` up to its next {{placeholder}}, and returns the text after the placeholder. */
static const char *append_until_placeholder(sumac_buffer *out, const char *page)
{
    buffer_append_text(out, text_from_range(page, strstr(page, "{{")));
    return strstr(page, "}}") + 2;
}

/* Appends the modules as one. They share its scope, so their import declarations are omitted. */
static void append_script(sumac_buffer *out)
{
    const char *script = (const char *)page_modules;
    for (const char *import; (import = strstr(script, "\nimport ")); script = strchr(import, ';') + 1)
        buffer_append_text(out, text_from_range(script, import));
    buffer_append_text(out, text_from_string(script));
}

/*
 * If the result has a time key, appends its chart for wide and for narrow windows. If the chart exceeds a
 * limit, appends that message instead.
 */
[[nodiscard]] static bool append_chart(const sumac_result *result, sumac_buffer *out, sumac_error *err)
{
    sumac_chart chart;
    sumac_error chart_error = {};
    bool ok = chart_build(&chart, result, CHART_TIME_ONLY, &chart_error);
    if (ok && chart.panel_count) {
        svg_append_chart(
            out, &chart,
            (sumac_svg_layout){.width = 1200, .plot_height = 140, .column_count = 3, .is_embedded = true});
        svg_append_chart(
            out, &chart,
            (sumac_svg_layout){.width = 400, .plot_height = 100, .column_count = 1, .is_embedded = true});
    } else if (!ok && chart_error.code == SUMAC_ELIMIT) {
        buffer_printf(out, "<p>Not drawn: %s.</p>", chart_error.message);
        ok = true;
    } else if (!ok) {
        *err = chart_error;
    }
    chart_free(&chart);
    return ok;
}

[[nodiscard]] static bool render_html(sumac_result *result, sumac_error *err)
{
    sumac_buffer *out = &result->sink.pending;
    const char *page = append_until_placeholder(out, (const char *)page_html);
    buffer_printf(out, "%s", page_css);
    page = append_until_placeholder(out, page);
    if (!append_chart(result, out, err))
        return false;
    page = append_until_placeholder(out, page);
    if (!write_result_json(result, err))
        return false;
    page = append_until_placeholder(out, page);
    append_script(out);
    buffer_append_text(out, text_from_string(page));
    return true;
}

[[nodiscard]] static bool check_html_limits(const sumac_result *result, sumac_error *err)
{
    return (result->spool.row_count <= MAX_ROWS && result->spool.size_bytes <= MAX_MIB * MIB) ||
           sumac_fail(err, SUMAC_ELIMIT, "Use fewer keys, --having or --limit, or write the result as CSV.",
                      "an html page holds at most 500,000 rows and %d MiB of cells", MAX_MIB);
}

const sumac_output_format output_html = {.name = "html",
                                         .extensions = {".html", ".htm"},
                                         .encoding = ENCODING_PACKED,
                                         .check = check_html_limits,
                                         .finish = render_html};
