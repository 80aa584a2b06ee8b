/* No challenge yields a token that could forge an HTTP header, and no URL a request line. */
#include "fuzz.h"

#include "base/url.h"
#include "games/ddnet/listing/challenge.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct ddnet_challenge challenge;
    char *text = strndup((const char *)data, size);
    struct error err;
    struct url url;

    if (ddnet_challenge_read(&challenge, data, size) &&
        (strlen(challenge.token) > DDNET_CHALLENGE_TOKEN_MAX || strpbrk(challenge.token, "\r\n ")))
        abort();
    if (text && url_parse(text, &url, &err) &&
        (url.target[0] != '/' || strpbrk(url.target, "\r\n ") || strpbrk(url.authority, "\r\n ")))
        abort();
    free(text);
    return 0;
}
