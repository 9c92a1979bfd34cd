/* Functions of IP addresses and URLs. */
#include "common/expr/kernel.h"
#include "common/expr/padded_text.h"
#include "common/value/escapes.h"
#include "common/value/ip.h"
#include "common/value/order.h"

#define ADDRESS_HINT "An address is written as 10.1.2.3 or 2001:db8::1, and a prefix as 10.0.0.0/8."

/* Returns false if the argument is a null token, or if it is no address, which rejects the row. */
static inline bool read_address(const sumac_call *call, size_t arg_index, size_t i, sumac_ip *ip)
{
    sumac_text text = call_get_text(call, arg_index, i);
    if (LIKELY(ip_parse_prefix(text, ip)) || ip_parse_prefix(text_trim(text), ip))
        return true;
    if (text.len && !(call->has_null_tokens && cell_is_null_token(text)))
        call_reject_row(call, i, text, "is not an IP address", ADDRESS_HINT);
    return false;
}

/* `variant` is the index of the argument that is the containing prefix. */
[[nodiscard]] static bool prepare_containment(sumac_expr_pool *exprs, sumac_expr_node *node, sumac_error *err)
{
    const sumac_expr_node *prefix = expr_pool_get_node(exprs, node->args[node->function->variant]);
    if (!prefix->is_constant || node_is_null(prefix))
        return true;
    sumac_ip ip;
    if (!ip_parse_prefix(prefix->text, &ip))
        return sumac_fail(err, SUMAC_EUSAGE, ADDRESS_HINT, "'%.*s' is not an IP address or prefix",
                          TEXT_ARG(prefix->text));
    node->prepared = memcpy(arena_alloc(expr_pool_get_arena(exprs), sizeof ip), &ip, sizeof ip);
    return true;
}

static inline int64_t compute_containment(const sumac_call *call, size_t i)
{
    size_t prefix_index = (size_t)call->node->function->variant;
    sumac_ip ip, prefix;
    if (call->node->prepared)
        memcpy(&prefix, call->node->prepared, sizeof prefix); /* an arena does not align to 16 bytes */
    else if (!read_address(call, prefix_index, i, &prefix))
        return WORD_NULL;
    return read_address(call, 1 - prefix_index, i, &ip) ? ip_is_within(ip, prefix) : WORD_NULL;
}

/* The optional third argument is the length for IPv6. A length beyond the address's keeps it whole. */
static inline sumac_text compute_ip_prefix(const sumac_call *call, size_t i)
{
    sumac_ip ip;
    if (!read_address(call, 0, i, &ip))
        return TEXT_NULL;
    int64_t length = call_get_integer(call, ip.is_v6 ? call->node->arg_count - 1 : 1, i);
    if (length < 0 || length > 128) {
        call_reject_word(call, i, TYPE_NUMBER, number_make_narrow(MAX(INT32_MIN, MIN(length, INT32_MAX)), 0),
                         "is not a prefix length from 0 to 128", nullptr);
        return TEXT_NULL;
    }
    char *start = arena_alloc(call->arena, IP_MAX_TEXT_BYTES);
    return text_from_range(start, ip_format_prefix(ip_truncate(ip, (unsigned)MIN(length, ip.length)), start));
}

/* Copies only a `text` that has something to decode. */
static inline sumac_text decode_if_escaped(sumac_text text, char plus, sumac_arena *arena)
{
    bool is_escaped = memchr(text.data, '%', text.len) || (plus != '+' && memchr(text.data, '+', text.len));
    return is_escaped ? escapes_decode_percent(text, plus, arena) : text;
}

static inline sumac_text compute_url_decode(const sumac_call *call, size_t i)
{
    return decode_if_escaped(call_get_text(call, 0, i), '+', call->arena);
}

/* Returns the query string of `text`, which is a query string, a request target or a URL. */
static sumac_text extract_query(sumac_text text)
{
    const char *fragment = memchr(text.data, '#', text.len);
    text = fragment ? text_from_range(text.data, fragment) : text;
    const char *mark = memchr(text.data, '?', text.len);
    bool is_in_value = mark && text.data[0] != '/' && memchr(text.data, '=', (size_t)(mark - text.data));
    return mark && !is_in_value ? text_from_range(mark + 1, text.data + text.len) : text;
}

static inline sumac_text compute_url_param(const sumac_call *call, size_t i)
{
    sumac_text query = extract_query(call_get_text(call, 0, i)), name = call_get_text(call, 1, i);
    for (const char *start = query.data, *end = start + query.len, *pair_end; start < end;
         start = pair_end + 1) {
        pair_end = memchr(start, '&', (size_t)(end - start));
        pair_end = pair_end ? pair_end : end;
        const char *equals = memchr(start, '=', (size_t)(pair_end - start));
        sumac_text key = text_from_range(start, equals ? equals : pair_end);
        if (key.len >= name.len && text_equal(decode_if_escaped(key, ' ', call->arena), name))
            return decode_if_escaped(text_from_range(equals ? equals + 1 : pair_end, pair_end), ' ',
                                     call->arena);
    }
    return TEXT_NULL;
}

WORD_KERNEL(eval_containment, compute_containment)
TEXT_KERNEL(eval_ip_prefix, compute_ip_prefix)
TEXT_KERNEL(eval_url_decode, compute_url_decode)
TEXT_KERNEL(eval_url_param, compute_url_param)

const sumac_function network_functions[] = {
    {{"<<="}, "tt", TYPE_BOOL, eval_containment, .variant = 1, .prepare = prepare_containment},
    {{">>="}, "tt", TYPE_BOOL, eval_containment, .variant = 0, .prepare = prepare_containment},
    {{"ip_prefix"}, "tn?n", TYPE_TEXT, .eval = eval_ip_prefix},
    {{"url_decode"}, "t", TYPE_TEXT, .eval = eval_url_decode},
    {{"url_param"}, "tt", TYPE_TEXT, .eval = eval_url_param},
    {.signature = nullptr},
};
