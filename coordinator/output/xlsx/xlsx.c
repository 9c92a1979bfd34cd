/* Writes a single-sheet Excel workbook: a ZIP archive of SpreadsheetML parts (ECMA-376). */
#include "coordinator/output/terminal.h"
#include "coordinator/output/xlsx/cells.h"
#include "coordinator/output/xlsx/zip.h"

#include <stdlib.h>

constexpr size_t EXCEL_MAX_ROWS = 1048576;
constexpr size_t EXCEL_MAX_COLUMNS = 16384;
constexpr size_t EXCEL_OUTLINE_LEVELS = 7;
constexpr size_t MIN_COLUMN_WIDTH = 6;
constexpr size_t MAX_COLUMN_WIDTH = 60;

#define XML_DECLARATION "<?xml version=\"1.0\" encoding=\"UTF-8\" standalone=\"yes\"?>\n"
#define SCHEMAS "http://schemas.openxmlformats.org/"
#define MAIN_NAMESPACE " xmlns=\"" SCHEMAS "spreadsheetml/2006/main\""
#define RELATIONSHIPS_START XML_DECLARATION "<Relationships xmlns=\"" SCHEMAS "package/2006/relationships\">"
// clang-format off
#define RELATIONSHIP(id, type, target) \
    "<Relationship Id=\"" id "\" Type=\"" SCHEMAS "officeDocument/2006/relationships/" type \
    "\" Target=\"" target "\"/>"
#define CONTENT_TYPE(part, type) \
    "<Override PartName=\"/xl/" part "\" ContentType=\"" \
    "application/vnd.openxmlformats-officedocument.spreadsheetml." type "+xml\"/>"

static const struct {
    const char *name, *content;
} constant_parts[] = {
    {"[Content_Types].xml",
     XML_DECLARATION "<Types xmlns=\"" SCHEMAS "package/2006/content-types\">"
     "<Default Extension=\"rels\" ContentType=\"application/vnd.openxmlformats-package.relationships+xml\"/>"
     "<Default Extension=\"xml\" ContentType=\"application/xml\"/>"
     CONTENT_TYPE("workbook.xml", "sheet.main")
     CONTENT_TYPE("worksheets/sheet1.xml", "worksheet")
     CONTENT_TYPE("styles.xml", "styles")
     CONTENT_TYPE("sharedStrings.xml", "sharedStrings")
     "</Types>"},
    {"_rels/.rels",
     RELATIONSHIPS_START RELATIONSHIP("rId1", "officeDocument", "xl/workbook.xml") "</Relationships>"},
    {"xl/workbook.xml",
     XML_DECLARATION "<workbook" MAIN_NAMESPACE " xmlns:r=\"" SCHEMAS "officeDocument/2006/relationships\">"
     "<bookViews><workbookView/></bookViews>"
     "<sheets><sheet name=\"Sheet1\" sheetId=\"1\" r:id=\"rId1\"/></sheets></workbook>"},
    {"xl/_rels/workbook.xml.rels",
     RELATIONSHIPS_START
     RELATIONSHIP("rId1", "worksheet", "worksheets/sheet1.xml")
     RELATIONSHIP("rId2", "styles", "styles.xml")
     RELATIONSHIP("rId3", "sharedStrings", "sharedStrings.xml")
     "</Relationships>"},
};
// clang-format on

[[nodiscard]] static bool check_xlsx_limits(const sumac_result *result, sumac_error *err)
{
    const char *hint = "Select fewer rows or columns, or write it as CSV.";
    if (result->spool.row_count >= EXCEL_MAX_ROWS)
        return sumac_fail(err, SUMAC_ELIMIT, hint,
                          "an Excel sheet holds at most 1,048,576 rows, with its header");
    if (result->visible_count > EXCEL_MAX_COLUMNS)
        return sumac_fail(err, SUMAC_ELIMIT, hint, "an Excel sheet holds at most 16,384 columns");
    return true;
}

/* Appends the sheet's dimension, and a view that freezes the header row and the keys of a pivot. */
static void append_sheet_view(const sumac_result *result, sumac_buffer *out)
{
    size_t frozen_count = result->schema.is_pivot ? MIN(result->key_count, result->visible_count - 1) : 0;
    buffer_printf(out, "<dimension ref=\"A1:");
    xlsx_append_cell_name(out, result->visible_count - 1, result->spool.row_count + 1);
    buffer_printf(out, "\"/><sheetViews><sheetView tabSelected=\"1\" workbookViewId=\"0\"><pane ");
    if (frozen_count)
        buffer_printf(out, "xSplit=\"%zu\" ", frozen_count);
    buffer_printf(out, "ySplit=\"1\" topLeftCell=\"");
    xlsx_append_cell_name(out, frozen_count, 2);
    buffer_printf(out, "\" activePane=\"%s\" state=\"frozen\"/></sheetView></sheetViews>",
                  frozen_count ? "bottomRight" : "bottomLeft");
}

/* A column is at least as wide as its numbers, because Excel shows a number that does not fit as ####. */
static void append_column_widths(const sumac_xlsx_encoder *encoder)
{
    buffer_printf(encoder->out, "<cols>");
    for (size_t i = 0; i < encoder->result->visible_count; i++) {
        const sumac_column_format *format = &encoder->formats[i];
        size_t number_width = format->integer_width + (format->is_grouped ? format->integer_width / 3 : 0) +
                              1 + format->decimals;
        size_t header_width = terminal_measure_text(encoder->result->visible_fields[i].name);
        size_t width = MAX(MAX(number_width, format->text_width), MAX(header_width, MIN_COLUMN_WIDTH));
        buffer_printf(encoder->out, "<col min=\"%zu\" max=\"%zu\" width=\"%zu\" customWidth=\"1\"/>", i + 1,
                      i + 1, MIN(width + 3, MAX_COLUMN_WIDTH));
    }
    buffer_printf(encoder->out, "</cols>");
}

[[nodiscard]] static bool write_sheet(sumac_xlsx_encoder *encoder, sumac_zip *zip, sumac_error *err)
{
    const sumac_result *result = encoder->result;
    if (!zip_open_member(zip, err))
        return false;
    size_t max_outline_level = 0;
    for (size_t i = 0; i < result->visible_count; i++)
        if (encoder->formats[i].has_subtotals)
            max_outline_level = MIN(result->key_count, EXCEL_OUTLINE_LEVELS);
    buffer_printf(encoder->out, XML_DECLARATION "<worksheet" MAIN_NAMESPACE ">");
    append_sheet_view(result, encoder->out);
    buffer_printf(encoder->out, "<sheetFormatPr defaultRowHeight=\"15\" outlineLevelRow=\"%zu\"/>",
                  max_outline_level);
    append_column_widths(encoder);
    buffer_printf(encoder->out, "<sheetData>");
    sumac_spool_reader reader = spool_reader_open(&result->spool);
    for (size_t i = 0; i < result->visible_count; i++)
        reader.cells[i] = (sumac_display_cell){DISPLAY_TEXT, result->visible_fields[i].name};
    bool ok = xlsx_encode_row(encoder, reader.cells, 0, true, err);
    while (ok && spool_read_next_row(&reader, err)) {
        size_t outline_level = MIN(result_get_row_depth(result, reader.cells), max_outline_level);
        bool is_subtotal = result_count_rolled_up_keys(result, reader.cells) > 0;
        ok = xlsx_encode_row(encoder, reader.cells, outline_level, is_subtotal, err) &&
             zip_flush_if_full(zip, err);
    }
    buffer_printf(encoder->out, "</sheetData></worksheet>");
    return spool_reader_close(&reader) && ok && zip_close_member(zip, "xl/worksheets/sheet1.xml", err);
}

[[nodiscard]] static bool write_styles(sumac_xlsx_encoder *encoder, sumac_zip *zip, sumac_error *err)
{
    if (!zip_open_member(zip, err))
        return false;
    buffer_printf(encoder->out, XML_DECLARATION "<styleSheet" MAIN_NAMESPACE ">");
    xlsx_append_styles(&encoder->styles, encoder->out);
    buffer_printf(encoder->out, "</styleSheet>");
    return zip_close_member(zip, "xl/styles.xml", err);
}

[[nodiscard]] static bool write_shared_strings(sumac_xlsx_encoder *encoder, sumac_zip *zip, sumac_error *err)
{
    if (!zip_open_member(zip, err))
        return false;
    buffer_printf(encoder->out, XML_DECLARATION "<sst" MAIN_NAMESPACE ">");
    buffer_append_text(encoder->out, buffer_get_text(&encoder->shared_strings));
    buffer_printf(encoder->out, "</sst>");
    return zip_close_member(zip, "xl/sharedStrings.xml", err);
}

[[nodiscard]] static bool render_xlsx(sumac_result *result, sumac_error *err)
{
    sumac_column_format *formats = column_formats_compute(result, err);
    sumac_zip zip = {.destination = &result->sink, .temp_dir = result->spool.temp_dir};
    /* A small sheet shares its strings, because some readers do not support inline strings. */
    sumac_xlsx_encoder encoder = {.result = result,
                                  .formats = formats,
                                  .out = &zip.member.pending,
                                  .shares_strings = !result->spool.file};
    bool ok = formats != nullptr;
    for (size_t i = 0; ok && i < countof(constant_parts); i++)
        ok = zip_add_member(&zip, constant_parts[i].name, text_from_string(constant_parts[i].content), err);
    ok = ok && write_sheet(&encoder, &zip, err) && write_styles(&encoder, &zip, err) &&
         write_shared_strings(&encoder, &zip, err) && zip_finish(&zip, err);
    xlsx_encoder_free(&encoder);
    zip_free(&zip);
    free(formats);
    return ok;
}

const sumac_output_format output_xlsx = {.name = "xlsx",
                                         .extensions = {".xlsx"},
                                         .encoding = ENCODING_PACKED,
                                         .is_binary = true,
                                         .check = check_xlsx_limits,
                                         .finish = render_xlsx};
