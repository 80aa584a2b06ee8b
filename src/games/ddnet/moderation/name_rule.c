#include "games/ddnet/moderation/name_rule.h"

#include "base/text.h"
#include "games/ddnet/moderation/confusable_table.h"

#include <sodium.h>
#include <stdio.h>
#include <string.h>

enum { UTF8_MAX = 4 };

static bool is_blank(uint32_t code)
{
    static const struct code_range blanks[] = {
        { 0x0000, 0x0020 }, { 0x0085, 0x0085 }, { 0x00a0, 0x00a0 }, { 0x034f, 0x034f },
        { 0x115f, 0x1160 }, { 0x1680, 0x1680 }, { 0x180e, 0x180e }, { 0x2000, 0x200f },
        { 0x2028, 0x202f }, { 0x205f, 0x2064 }, { 0x206a, 0x206f }, { 0x2800, 0x2800 },
        { 0x3000, 0x3000 }, { 0x3164, 0x3164 }, { 0xfe00, 0xfe0f }, { 0xfeff, 0xfeff },
        { 0xffa0, 0xffa0 }, { 0xfff9, 0xfffc },
    };

    return code_set_has(&(struct code_set){ blanks, ARRAY_LEN(blanks) }, code);
}

size_t ddnet_leading_blanks(const char *text)
{
    size_t at = 0;
    size_t len;
    uint32_t code;

    while (text[at] && (len = utf8_decode(text + at, strnlen(text + at, UTF8_MAX), &code)) &&
           is_blank(code))
        at += len;
    return at;
}

/* Bytes that are not UTF-8 are left out. */
static void trim(char out[GAME_NAME_MAX + 1], const char *wanted)
{
    struct writer w = writer_of(out, GAME_NAME_MAX);
    size_t end = 0;

    for (size_t len; *wanted && !w.full; wanted += MAX(len, 1)) {
        uint32_t code;

        len = utf8_decode(wanted, strnlen(wanted, UTF8_MAX), &code);
        if (len == 0 || (w.len == 0 && is_blank(code)))
            continue;
        writer_bytes(&w, code < ' ' ? " " : wanted, len);
        if (!w.full && !is_blank(code))
            end = w.len;
    }
    memset(out + end, 0, GAME_NAME_MAX + 1 - end);
}

/* "(number)name", cut and trimmed so that the server leaves it alone. */
static void add_number(char out[GAME_NAME_MAX + 1], const char *trimmed, uint32_t number)
{
    char whole[sizeof "(4294967295)" + GAME_NAME_MAX];

    snprintf(whole, sizeof whole, "(%u)%s", number, trimmed);
    trim(out, whole);
}

static bool is_allowed(const char *trimmed)
{
    return trimmed[0] && trimmed[0] != '/';
}

/*
 * Equal for two texts exactly if DDNet 20.1 finds them confusable, on every machine. Bytes that are
 * not UTF-8 count for nothing.
 */
static struct look look_of(const char *text)
{
    uint8_t digest[crypto_hash_sha256_BYTES];
    crypto_hash_sha256_state hash;
    struct look look;

    crypto_hash_sha256_init(&hash);
    for (size_t len; *text; text += MAX(len, 1)) {
        const char *word;
        uint32_t code;

        len = utf8_decode(text, strnlen(text, UTF8_MAX), &code);
        if (len == 0 || code_set_has(&confusable_unseen, code))
            continue;
        word = code_map_find(&confusable_looks, text, len);
        if (word)
            crypto_hash_sha256_update(&hash, (const uint8_t *)word, strcspn(word, " "));
        else
            crypto_hash_sha256_update(&hash, (const uint8_t *)text, len);
    }
    crypto_hash_sha256_final(&hash, digest);
    memcpy(look.bytes, digest, sizeof look.bytes);
    return look;
}

const struct name_rule ddnet_name_rule = { trim, add_number, is_allowed, look_of };
