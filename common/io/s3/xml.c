#include "common/io/s3/xml.h"

#include "common/base/buffer.h"
#include "common/io/xml_parser.h"

#include <ctype.h>

typedef struct {
    sumac_arena *arena;
    sumac_xml_element *parent;
    sumac_xml_element **next_link; /* where the next element is attached */
    sumac_buffer text;
} tree_builder;

static void on_element_start(void *context, const char *name, const char **)
{
    tree_builder *self = context;
    sumac_xml_element *element = ARENA_NEW(self->arena, sumac_xml_element);
    *element = (sumac_xml_element){
        .name = arena_copy(self->arena, text_from_string(name)).data, .text = "", .parent = self->parent};
    *self->next_link = self->parent = element;
    self->next_link = &element->first_child;
    self->text.len = 0;
}

static void on_element_end(void *context, const char *)
{
    tree_builder *self = context;
    sumac_xml_element *element = self->parent;
    if (!element->first_child && self->text.len)
        element->text = arena_copy(self->arena, buffer_get_text(&self->text)).data;
    self->parent = element->parent;
    self->next_link = &element->next_sibling;
}

static void on_character_data(void *context, sumac_text text)
{
    buffer_append_text(&((tree_builder *)context)->text, text);
}

const sumac_xml_element *xml_parse(sumac_text xml, sumac_arena *arena, sumac_error *err)
{
    static const sumac_xml_handlers handlers = {on_element_start, on_element_end, on_character_data};
    sumac_xml_element *root = nullptr;
    tree_builder builder = {.arena = arena, .next_link = &root};
    sumac_xml_parser *parser = xml_parser_new(&handlers, &builder, err);
    if (!parser)
        return nullptr;
    /* A store may send whitespace to keep the connection open during a slow operation. */
    while (xml.len && isspace((unsigned char)xml.data[0]))
        text_advance(&xml, 1);
    const char *cause = xml_parser_parse_block(parser, xml, true);
    if (cause)
        sumac_fail(err, SUMAC_EDATA, "Check AWS_ENDPOINT_URL.", "the server's response is not valid XML: %s",
                   cause);
    xml_parser_destroy(&parser);
    buffer_free(&builder.text);
    return cause ? nullptr : root;
}

/* Returns the element after `element` in document order, or NULL at the end of the subtree of `root`. */
static const sumac_xml_element *get_next_descendant(const sumac_xml_element *root,
                                                    const sumac_xml_element *element)
{
    if (element->first_child)
        return element->first_child;
    while (element != root && !element->next_sibling)
        element = element->parent;
    return element == root ? nullptr : element->next_sibling;
}

const sumac_xml_element *xml_find_element(const sumac_xml_element *root, const char *name)
{
    const sumac_xml_element *element = root ? root->first_child : nullptr;
    while (element && strcmp(element->name, name) != 0)
        element = get_next_descendant(root, element);
    return element;
}

const char *xml_get_text(const sumac_xml_element *root, const char *name)
{
    const sumac_xml_element *element = xml_find_element(root, name);
    return element ? element->text : "";
}
