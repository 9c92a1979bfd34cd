#include "coordinator/output/xlsx/styles.h"

#include "coordinator/output/terminal.h"

constexpr unsigned FIRST_CUSTOM_FORMAT_ID = 164;
constexpr unsigned TEXT_FORMAT_ID = 49;

static unsigned get_format_id(unsigned format)
{
    return format == XLSX_GENERAL ? 0 : format < XLSX_DATE ? TEXT_FORMAT_ID : FIRST_CUSTOM_FORMAT_ID + format;
}

static void append_format_code(sumac_buffer *out, unsigned format)
{
    static const char *const time_codes[] = {[XLSX_DATE] = "yyyy-mm-dd",
                                             [XLSX_TIME] = "yyyy-mm-dd hh:mm:ss",
                                             [XLSX_TIME_MS] = "yyyy-mm-dd hh:mm:ss.000"};
    if (format < XLSX_FIXED) {
        buffer_append_text(out, text_from_string(time_codes[format]));
        return;
    }
    unsigned decimals = format - (format < XLSX_GROUPED ? XLSX_FIXED : XLSX_GROUPED);
    buffer_printf(out, "%s0%s", format < XLSX_GROUPED ? "" : "#,##", decimals ? "." : "");
    terminal_append_repeated(out, TEXT("0"), decimals);
}

static void append_custom_formats(const sumac_xlsx_styles *styles, sumac_buffer *out)
{
    sumac_buffer elements = {};
    size_t count = 0;
    for (size_t format = XLSX_DATE; format < XLSX_FORMAT_COUNT; format++) {
        if (!styles->indexes[2 * format] && !styles->indexes[2 * format + 1])
            continue;
        buffer_printf(&elements, "<numFmt numFmtId=\"%u\" formatCode=\"", get_format_id((unsigned)format));
        append_format_code(&elements, (unsigned)format);
        buffer_append_text(&elements, TEXT("\"/>"));
        count++;
    }
    if (count)
        buffer_printf(out, "<numFmts count=\"%zu\">%.*s</numFmts>", count, (int)elements.len, elements.data);
    buffer_free(&elements);
}

void xlsx_append_styles(const sumac_xlsx_styles *styles, sumac_buffer *out)
{
    append_custom_formats(styles, out);
    buffer_printf(out,
                  "<fonts count=\"2\">"
                  "<font><sz val=\"11\"/><name val=\"Calibri\"/><family val=\"2\"/></font>"
                  "<font><b/><sz val=\"11\"/><name val=\"Calibri\"/><family val=\"2\"/></font></fonts>"
                  "<fills count=\"2\"><fill><patternFill patternType=\"none\"/></fill>"
                  "<fill><patternFill patternType=\"gray125\"/></fill></fills>"
                  "<borders count=\"1\"><border><left/><right/><top/><bottom/><diagonal/></border></borders>"
                  "<cellStyleXfs count=\"1\"><xf numFmtId=\"0\" fontId=\"0\" fillId=\"0\" borderId=\"0\"/>"
                  "</cellStyleXfs><cellXfs count=\"%d\">",
                  styles->max_index + 1);
    for (size_t i = 0; i <= styles->max_index; i++)
        buffer_printf(out,
                      "<xf numFmtId=\"%u\" fontId=\"%d\" fillId=\"0\" borderId=\"0\" xfId=\"0\" "
                      "applyNumberFormat=\"1\" applyFont=\"1\" applyAlignment=\"1\">%s</xf>",
                      get_format_id(styles->keys[i] / 2), styles->keys[i] % 2,
                      styles->keys[i] / 2 == XLSX_RIGHT_ALIGNED_TEXT ? "<alignment horizontal=\"right\"/>"
                                                                     : "");
    buffer_printf(out, "</cellXfs><cellStyles count=\"1\">"
                       "<cellStyle name=\"Normal\" xfId=\"0\" builtinId=\"0\"/></cellStyles>");
}
