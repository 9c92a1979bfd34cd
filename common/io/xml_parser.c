#include "common/io/xml_parser.h"

#include "common/base/library.h"
#include "common/base/memory.h"

#include <expat.h>

// clang-format off
#define EXPAT_FUNCTIONS(X) \
    X(XML_ParserCreate) X(XML_ParserFree) X(XML_SetUserData) X(XML_SetElementHandler) \
    X(XML_SetCharacterDataHandler) X(XML_SetStartDoctypeDeclHandler) X(XML_Parse) X(XML_StopParser) \
    X(XML_GetErrorCode) X(XML_ErrorString)
// clang-format on

static LIBRARY_TABLE(EXPAT_FUNCTIONS) expat;

constexpr size_t MAX_ELEMENT_DEPTH = 256;

struct sumac_xml_parser {
    XML_Parser expat_parser;
    const sumac_xml_handlers *handlers;
    void *context;
    size_t pending_bytes, depth;
};

static const char *strip_prefix(const char *name)
{
    for (const char *next = name; *next; next++)
        name = *next == ':' ? next + 1 : name;
    return name;
}

const char *xml_get_attribute(const char **attributes, const char *name)
{
    for (; *attributes; attributes += 2)
        if (strcmp(strip_prefix(attributes[0]), name) == 0)
            return attributes[1];
    return "";
}

static void on_start(void *context, const char *name, const char **attributes)
{
    sumac_xml_parser *self = context;
    self->pending_bytes = 0;
    if (++self->depth > MAX_ELEMENT_DEPTH)
        expat.XML_StopParser(self->expat_parser, XML_FALSE);
    else if (self->handlers->on_start)
        self->handlers->on_start(self->context, strip_prefix(name), attributes);
}

static void on_end(void *context, const char *name)
{
    sumac_xml_parser *self = context;
    self->depth--;
    if (self->handlers->on_end)
        self->handlers->on_end(self->context, strip_prefix(name));
}

static void on_text(void *context, const char *text, int len)
{
    sumac_xml_parser *self = context;
    if (self->handlers->on_text)
        self->handlers->on_text(self->context, (sumac_text){text, (size_t)len});
}

static void on_doctype(void *context, const char *, const char *, const char *, int)
{
    expat.XML_StopParser(((sumac_xml_parser *)context)->expat_parser, XML_FALSE);
}

sumac_xml_parser *xml_parser_new(const sumac_xml_handlers *handlers, void *context, sumac_error *err)
{
    if (!LIBRARY_LOAD(expat, EXPAT_FUNCTIONS, "libexpat.so.1", "expat", err))
        return nullptr;
    XML_Parser parser = expat.XML_ParserCreate(nullptr);
    if (!parser)
        fatal_exit_out_of_memory();
    sumac_xml_parser *self = MEM_NEW(sumac_xml_parser);
    *self = (sumac_xml_parser){.expat_parser = parser, .handlers = handlers, .context = context};
    expat.XML_SetUserData(parser, self);
    expat.XML_SetElementHandler(parser, on_start, on_end);
    expat.XML_SetCharacterDataHandler(parser, on_text);
    expat.XML_SetStartDoctypeDeclHandler(parser, on_doctype);
    return self;
}

void xml_parser_destroy(sumac_xml_parser **parser)
{
    if (*parser)
        expat.XML_ParserFree((*parser)->expat_parser);
    free(*parser);
    *parser = nullptr;
}

const char *xml_parser_parse_block(sumac_xml_parser *parser, sumac_text block, bool is_last)
{
    parser->pending_bytes += block.len;
    if (expat.XML_Parse(parser->expat_parser, block.data, (int)block.len, is_last) == XML_STATUS_OK)
        return nullptr;
    enum XML_Error code = expat.XML_GetErrorCode(parser->expat_parser);
    if (code == XML_ERROR_NO_MEMORY)
        fatal_exit_out_of_memory();
    return expat.XML_ErrorString(code);
}

size_t xml_parser_get_pending_bytes(const sumac_xml_parser *parser)
{
    return parser->pending_bytes;
}
