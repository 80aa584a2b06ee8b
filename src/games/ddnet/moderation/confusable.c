#include "games/ddnet/moderation/confusable.h"

#include "base/text.h"
#include "games/ddnet/moderation/confusable_table.h"

#include <sodium.h>
#include <string.h>

enum { UTF8_MAX = 4 };

static bool is_unseen(uint32_t code)
{
    size_t low = 0;

    for (size_t high = confusable_unseen_count; high - low > 1;) {
        size_t middle = low + (high - low) / 2;

        if (confusable_unseen[middle].first <= code)
            low = middle;
        else
            high = middle;
    }
    return code >= confusable_unseen[low].first && code <= confusable_unseen[low].last;
}

/* UTF-8 sorts as its code points do, so the search needs no decoding. */
static const char *find_word(const char *character, size_t len)
{
    size_t low = 0;

    for (size_t high = confusable_line_count; high - low > 1;) {
        size_t middle = low + (high - low) / 2;

        if (strncmp(confusable_lines[middle], character, len) <= 0)
            low = middle;
        else
            high = middle;
    }
    for (const char *word = confusable_lines[low]; *word; word = strchr(word, ' ') + 1) {
        int order = strncmp(word, character, len);

        if (order >= 0)
            return order == 0 ? word : NULL;
    }
    return NULL;
}

struct look ddnet_confusable_look(const char *text)
{
    uint8_t digest[crypto_hash_sha256_BYTES];
    crypto_hash_sha256_state hash;
    struct look look;

    crypto_hash_sha256_init(&hash);
    for (size_t len; *text; text += MAX(len, 1)) {
        const char *word;
        uint32_t code;

        len = utf8_decode(text, strnlen(text, UTF8_MAX), &code);
        if (len == 0 || is_unseen(code))
            continue;
        word = find_word(text, len);
        if (word)
            crypto_hash_sha256_update(&hash, (const uint8_t *)word + len, strcspn(word + len, " "));
        else
            crypto_hash_sha256_update(&hash, (const uint8_t *)text, len);
    }
    crypto_hash_sha256_final(&hash, digest);
    memcpy(look.bytes, digest, sizeof look.bytes);
    return look;
}
