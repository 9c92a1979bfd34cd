#include "coordinator/output/xml.h"

#include "common/batch/escape.h"

/* XML 1.0 cannot represent U+FFFE and U+FFFF, even as character references. */
static bool is_xml_literal(int32_t character)
{
    return character != '<' && character != '>' && character != '&' && character != '"' &&
           character != 0xfffe && character != 0xffff;
}

static void append_xml_escape(sumac_buffer *out, int32_t character, sumac_text)
{
    buffer_printf(out, character < 0x80 ? "&#%u;" : "\\u%04x", (unsigned)character);
}

void xml_append_text(sumac_buffer *out, sumac_text text)
{
    escape_text(out, text, is_xml_literal, append_xml_escape);
}
