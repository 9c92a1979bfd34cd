#include "common/value/ip.h"

#include "common/value/digits.h"

#include <arpa/inet.h>

constexpr unsigned IPV4_BITS = 32;
constexpr unsigned IPV6_BITS = 128;
constexpr unsigned MAPPED_PREFIX_BITS = IPV6_BITS - IPV4_BITS;
constexpr unsigned MAPPED_PREFIX = 0xffff; /* ::ffff:0:0/96 */

/* Consumes a decimal number of at most three digits and no leading zero. Returns UINT32_MAX otherwise. */
ALWAYS_INLINE uint32_t consume_decimal(const char **cursor, const char *end)
{
    const char *start = *cursor, *digit = start;
    uint32_t value = 0;
    for (; digit < end && digit < start + 3 && is_digit(*digit); digit++)
        value = value * 10 + (uint32_t)(*digit - '0');
    *cursor = digit;
    return digit == start || (*start == '0' && digit > start + 1) ? UINT32_MAX : value;
}

/* This is several times faster than inet_pton, which also requires a copy of `text`. */
[[nodiscard]] static bool parse_ipv4(sumac_text text, sumac_ip *ip)
{
    const char *cursor = text.data, *end = cursor + text.len;
    uint32_t address = 0;
    for (int i = 0; i < 4; i++) {
        if (i && (cursor == end || *cursor++ != '.'))
            return false;
        uint32_t octet = consume_decimal(&cursor, end);
        if (octet > UINT8_MAX)
            return false;
        address = address << 8 | octet;
    }
    *ip = (sumac_ip){(sumac_u128)address << MAPPED_PREFIX_BITS, IPV4_BITS, false};
    return cursor == end;
}

[[nodiscard]] static bool parse_ipv6(sumac_text text, sumac_ip *ip)
{
    char string[INET6_ADDRSTRLEN] = {};
    uint8_t bytes[IPV6_BITS / 8];
    if (text.len < 2 || text.len >= sizeof string || !memchr(text.data, ':', text.len) ||
        memchr(text.data, '\0', text.len) ||
        inet_pton(AF_INET6, memcpy(string, text.data, text.len), bytes) != 1)
        return false;
    *ip = (sumac_ip){(sumac_u128)be64toh(load_u64(bytes)) << 64 | be64toh(load_u64(bytes + 8)), IPV6_BITS,
                     true};
    return true;
}

static sumac_ip unmap_ipv4(sumac_ip ip)
{
    if (!ip.is_v6 || ip.length < MAPPED_PREFIX_BITS || ip.bits >> IPV4_BITS != MAPPED_PREFIX)
        return ip;
    return (sumac_ip){ip.bits << MAPPED_PREFIX_BITS, (uint8_t)(ip.length - MAPPED_PREFIX_BITS), false};
}

bool ip_parse_address(sumac_text text, sumac_ip *ip)
{
    if (!parse_ipv4(text, ip) && !parse_ipv6(text, ip))
        return false;
    *ip = unmap_ipv4(*ip);
    return true;
}

bool ip_parse_prefix(sumac_text text, sumac_ip *ip)
{
    if (ip_parse_address(text, ip))
        return true;
    const char *slash = text.len ? memchr(text.data, '/', text.len) : nullptr, *end = text.data + text.len;
    if (!slash)
        return false;
    sumac_text address = text_from_range(text.data, slash++);
    uint32_t length = consume_decimal(&slash, end);
    if (slash != end || (!parse_ipv4(address, ip) && !parse_ipv6(address, ip)) || length > ip->length)
        return false;
    ip->length = (uint8_t)length;
    *ip = unmap_ipv4(*ip);
    return true;
}

static char *put_decimal(char *dest, unsigned value)
{
    if (value >= 100)
        *dest++ = (char)('0' + value / 100);
    if (value >= 10)
        *dest++ = (char)('0' + value / 10 % 10);
    *dest++ = (char)('0' + value % 10);
    return dest;
}

char *ip_format_prefix(sumac_ip ip, char *dest)
{
    uint8_t bytes[IPV6_BITS / 8];
    store_u64(bytes, htobe64((uint64_t)(ip.bits >> 64)));
    store_u64(bytes + 8, htobe64((uint64_t)ip.bits));
    if (ip.is_v6) {
        dest += strlen(inet_ntop(AF_INET6, bytes, dest, INET6_ADDRSTRLEN));
        *dest++ = '/';
    } else {
        for (int i = 0; i < 4; i++) {
            dest = put_decimal(dest, bytes[i]);
            *dest++ = i < 3 ? '.' : '/';
        }
    }
    return put_decimal(dest, ip.length);
}
