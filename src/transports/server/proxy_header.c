#include "transports/server/proxy_header.h"

#include "base/parse.h"
#include "base/writer.h"

#include <string.h>

enum { COMMAND_LOCAL = 0x20, COMMAND_PROXY = 0x21, UDP_OVER_V4 = 0x12, UDP_OVER_V6 = 0x22 };
/* The high and the low half of the byte after the command. */
enum { OVER_UNSPECIFIED, OVER_V4, OVER_V6, OVER_UNIX };
enum { KIND_UNSPECIFIED, KIND_STREAM, KIND_DATAGRAM };
enum { V1_LINE_MAX = 107 };

static const char signature[] = "\r\n\r\n\0\r\nQUIT\n";

size_t proxy_header_write(uint8_t out[PROXY_HEADER_MAX], const struct peer *peer)
{
    struct writer w = writer_of(out, PROXY_HEADER_MAX);
    size_t ip_len;

    writer_bytes(&w, signature, sizeof signature - 1);
    writer_u8(&w, peer ? COMMAND_PROXY : COMMAND_LOCAL);
    if (!peer) {
        writer_u8(&w, 0);
        writer_be16(&w, 0);
        return w.len;
    }
    ip_len = ip_is_v4(&peer->addr.ip) ? sizeof(struct in_addr) : sizeof(struct in6_addr);
    writer_u8(&w, ip_is_v4(&peer->addr.ip) ? UDP_OVER_V4 : UDP_OVER_V6);
    writer_be16(&w, (uint16_t)(2 * (ip_len + sizeof(uint16_t))));
    writer_bytes(&w, peer->addr.ip.bytes + sizeof(struct ip) - ip_len, ip_len);
    writer_bytes(&w, peer->local.ip.bytes + sizeof(struct ip) - ip_len, ip_len);
    writer_be16(&w, peer->addr.port);
    writer_be16(&w, peer->front_port ? (uint16_t)peer->front_port : peer->local.port);
    return w.len;
}

static bool read_ip(struct reader *r, size_t len, struct ip *out)
{
    const uint8_t *bytes;

    if (!reader_take(r, len, &bytes))
        return false;
    *out = ip_from_v4(0);
    memcpy(out->bytes + sizeof *out - len, bytes, len);
    return true;
}

/* What follows the addresses within the header's length is TLVs, of which none matters here. */
static enum proxy_header read_v2(struct reader *r, struct addr *client, struct addr *destination)
{
    uint8_t command;
    uint8_t protocol;
    uint16_t len;
    struct reader body;
    size_t ip_len;

    if (!reader_u8(r, &command) || !reader_u8(r, &protocol) || !reader_be16(r, &len) ||
        !reader_part(r, len, &body))
        return PROXY_HEADER_BAD;
    if (command == COMMAND_LOCAL)
        return PROXY_HEADER_OWN;

    unsigned over = protocol >> 4;
    unsigned kind = protocol & 0xf;

    if (command != COMMAND_PROXY || over > OVER_UNIX || kind > KIND_DATAGRAM)
        return PROXY_HEADER_BAD;
    if (over == OVER_UNSPECIFIED || over == OVER_UNIX || kind == KIND_UNSPECIFIED)
        return PROXY_HEADER_OWN;
    ip_len = over == OVER_V4 ? sizeof(struct in_addr) : sizeof(struct in6_addr);
    return read_ip(&body, ip_len, &client->ip) && read_ip(&body, ip_len, &destination->ip) &&
                   reader_be16(&body, &client->port) && reader_be16(&body, &destination->port)
               ? PROXY_HEADER_CLIENT
               : PROXY_HEADER_BAD;
}

static bool read_word(struct reader *r, uint8_t end, char out[INET6_ADDRSTRLEN])
{
    struct reader word;

    if (!reader_until(r, end, &word) || word.len >= INET6_ADDRSTRLEN)
        return false;
    memcpy(out, word.data, word.len);
    out[word.len] = 0;
    return strlen(out) == word.len;
}

static bool read_ip_word(struct reader *r, struct ip *out)
{
    char word[INET6_ADDRSTRLEN];
    struct error err;

    return read_word(r, ' ', word) && ip_parse(word, out, &err);
}

static bool read_port_word(struct reader *r, uint8_t end, uint16_t *out)
{
    char word[INET6_ADDRSTRLEN];
    struct error err;
    uint64_t port;

    if (!read_word(r, end, word) || !parse_number(word, 0, UINT16_MAX, &port, &err))
        return false;
    *out = (uint16_t)port;
    return true;
}

static bool match_text(struct reader *r, const char *text)
{
    return reader_match(r, text, strlen(text));
}

/* Version 1 is a line of text. It has no word for UDP, so nginx says TCP. */
static enum proxy_header read_v1(struct reader *r, struct addr *client, struct addr *destination)
{
    size_t start = r->pos;
    bool unknown = match_text(r, "PROXY UNKNOWN");
    struct reader line;

    if (!unknown && !match_text(r, "PROXY TCP4 ") && !match_text(r, "PROXY TCP6 "))
        return PROXY_HEADER_NONE;
    if (!reader_until(r, '\n', &line) || r->pos - start > V1_LINE_MAX)
        return PROXY_HEADER_BAD;
    if (unknown)
        return PROXY_HEADER_OWN;
    return read_ip_word(&line, &client->ip) && read_ip_word(&line, &destination->ip) &&
                   read_port_word(&line, ' ', &client->port) &&
                   read_port_word(&line, '\r', &destination->port) && reader_left(&line) == 0
               ? PROXY_HEADER_CLIENT
               : PROXY_HEADER_BAD;
}

enum proxy_header proxy_header_read(struct reader *r, struct addr *client, struct addr *destination)
{
    enum proxy_header header = reader_match(r, signature, sizeof signature - 1)
                                   ? read_v2(r, client, destination)
                                   : read_v1(r, client, destination);

    if (header != PROXY_HEADER_CLIENT)
        return header;
    client->zone = destination->zone = 0;
    if (client->port == 0 || ip_is_any(&client->ip))
        return PROXY_HEADER_BAD;
    /* A dual-stack proxy may name an IPv4 client and its own [::]. */
    if (ip_is_v4(&client->ip) != ip_is_v4(&destination->ip))
        destination->ip = ip_is_v4(&client->ip) ? ip_from_v4(INADDR_ANY) : (struct ip){ 0 };
    return header;
}
