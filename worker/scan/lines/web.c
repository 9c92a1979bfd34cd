#include "worker/scan/lines/web.h"

static bool is_method_byte(char byte)
{
    return (byte >= 'A' && byte <= 'Z') || (byte >= 'a' && byte <= 'z') || byte == '-' || byte == '_';
}

void web_split_target(sumac_text target, sumac_request_line *request)
{
    const char *end = target.data + target.len, *question_mark = find_byte(target.data, end, '?');
    request->path = text_is_null(target) ? target : text_from_range(target.data, question_mark);
    request->query = question_mark < end ? text_from_range(question_mark + 1, end) : TEXT_NULL;
}

sumac_request_line web_split_request(sumac_text line)
{
    sumac_request_line request = {TEXT_NULL, TEXT_NULL, TEXT_NULL, TEXT_NULL};
    const char *end = line.data + line.len, *method_end = line.data;
    while (method_end < end && is_method_byte(*method_end))
        method_end++;
    if (method_end == line.data || end - method_end < 2 || *method_end != ' ')
        return request;

    const char *target_end = end - 1;
    while (*target_end != ' ')
        target_end--;
    if (target_end > method_end + 1 && text_starts_with(text_from_range(target_end, end), TEXT(" HTTP/")))
        request.protocol = text_from_range(target_end + 1, end);
    else if (target_end == method_end && method_end[1] == '/') /* HTTP/0.9 has no protocol field */
        target_end = end;
    else
        return request;
    request.method = text_from_range(line.data, method_end);
    web_split_target(text_from_range(method_end + 1, target_end), &request);
    return request;
}

sumac_text web_strip_url_origin(sumac_text url)
{
    const char *end = url.data + url.len, *slash = find_byte(url.data, end, '/');
    if (slash == url.data || !text_starts_with(text_from_range(slash - 1, end), TEXT("://")))
        return url;
    return text_from_range(find_byte(slash + 2, end, '/'), end);
}

sumac_socket_address web_split_address(sumac_text address)
{
    const char *colon = memrchr(address.data, ':', address.len);
    if (!colon)
        return (sumac_socket_address){dash_to_null(address), TEXT_NULL};
    size_t has_brackets = colon - address.data > 2 && address.data[0] == '[' && colon[-1] == ']';
    return (sumac_socket_address){text_from_range(address.data + has_brackets, colon - has_brackets),
                                  text_from_range(colon + 1, address.data + address.len)};
}

bool word_list_contains(const char *words, sumac_text word)
{
    for (sumac_text rest = text_from_string(words ? words : ""); rest.len;)
        if (text_equal(consume_until(&rest, ' '), word))
            return true;
    return false;
}
