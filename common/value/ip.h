/* IPv4 and IPv6 addresses and CIDR prefixes. */
#pragma once

#include "common/base/text.h"

/*
 * A prefix, or an address, which is a prefix of full length. An IPv4-mapped IPv6 address such as
 * ::ffff:10.0.0.1 is the IPv4 address that it maps.
 */
typedef struct {
    sumac_u128 bits; /* left-aligned, so IPv4 uses the high 32 bits; bits after `length` are as written */
    uint8_t length;  /* the prefix length: at most 32 for IPv4 and 128 for IPv6 */
    bool is_v6;
} sumac_ip;

/* The capacity that ip_format_prefix requires. */
constexpr size_t IP_MAX_TEXT_BYTES = sizeof "ffff:ffff:ffff:ffff:ffff:ffff:255.255.255.255/128";

/* Parses an address, with no prefix length. `text` needs no padding. */
[[nodiscard]] bool ip_parse_address(sumac_text text, sumac_ip *ip);
/* Parses an address with an optional prefix length, such as 10.0.0.0/8. */
[[nodiscard]] bool ip_parse_prefix(sumac_text text, sumac_ip *ip);
/* Writes `ip` as ADDRESS/LENGTH in canonical form (RFC 5952). Returns the end of the text. */
char *ip_format_prefix(sumac_ip ip, char *dest);

/* Returns the prefix of `length` bits that contains `ip`. Requires length <= ip.length. */
static inline sumac_ip ip_truncate(sumac_ip ip, unsigned length)
{
    sumac_u128 mask = length ? ~(sumac_u128)0 << (128 - length) : 0;
    return (sumac_ip){ip.bits & mask, (uint8_t)length, ip.is_v6};
}

/* Returns true if `prefix` contains or equals `ip`. No prefix contains an address of the other family. */
static inline bool ip_is_within(sumac_ip ip, sumac_ip prefix)
{
    return ip.is_v6 == prefix.is_v6 && ip.length >= prefix.length &&
           ip_truncate(ip, prefix.length).bits == ip_truncate(prefix, prefix.length).bits;
}
