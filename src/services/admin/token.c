#include "services/admin/token.h"

#include "base/random.h"

#include <ctype.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

enum { MADE_TOKEN_BYTES = 16 };

bool admin_token_read(struct admin_token *token, struct error *err)
{
    const char *value = getenv(ADMIN_TOKEN_VARIABLE);
    const char *text = value ? value + strspn(value, " \t\r\n") : "";
    size_t len = strlen(text);

    while (len > 0 && isspace((unsigned char)text[len - 1]))
        len--;
    if (len > ADMIN_TOKEN_MAX)
        return error_set(err, "%s is longer than the limit of %d bytes", ADMIN_TOKEN_VARIABLE,
                         ADMIN_TOKEN_MAX);
    for (size_t i = 0; i < len; i++)
        if (text[i] < ' ' || text[i] > '~')
            return error_set(err, "%s has a character that no header carries (use printable ASCII)",
                             ADMIN_TOKEN_VARIABLE);
    memcpy(token->text, text, len);
    token->text[len] = '\0';
    return true;
}

void admin_token_make(struct admin_token *token)
{
    uint8_t secret[MADE_TOKEN_BYTES];

    random_bytes(secret, sizeof secret);
    sodium_bin2hex(token->text, sizeof token->text, secret, sizeof secret);
}
