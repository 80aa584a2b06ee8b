#include "games/ddnet/rules/fold.h"

#include "base/text.h"
#include "games/ddnet/moderation/confusable_table.h"
#include "games/ddnet/rules/letter_table.h"

#include <ctype.h>
#include <string.h>

enum { ASCII_END = 0x80, GREEK_IOTA = 0x399, CYRILLIC_I = 0x406, KANA_VOICING = 0x3099 };

/* Unicode composes Hangul by arithmetic. */
enum { SYLLABLES = 0xac00, LEADS = 0x1100, VOWELS = 0x1161, TAILS = 0x11a7 };
enum { LEAD_COUNT = 19, VOWEL_COUNT = 21, TAIL_COUNT = 28 };

enum part { PART_SIGN, PART_LETTER, PART_UNSPACED, PART_MARK };

static size_t split_syllable(uint32_t index, uint32_t out[FOLD_CHARACTER_MAX])
{
    out[0] = LEADS + index / (VOWEL_COUNT * TAIL_COUNT);
    out[1] = VOWELS + index / TAIL_COUNT % VOWEL_COUNT;
    out[2] = TAILS + index % TAIL_COUNT;
    return index % TAIL_COUNT ? 3 : 2;
}

size_t fold_character(uint32_t code, uint32_t out[FOLD_CHARACTER_MAX])
{
    char bytes[4];
    const char *plain;
    size_t count = 0;

    if (code > ' ' && code < '~') {
        out[0] = (uint32_t)tolower((int)code);
        return 1;
    }
    if (code_set_has(&letter_hidden, code))
        return 0;
    if (code >= SYLLABLES && code < SYLLABLES + LEAD_COUNT * VOWEL_COUNT * TAIL_COUNT)
        return split_syllable(code - SYLLABLES, out);
    out[0] = code_set_has(&letter_blanks, code) ? ' ' : code;
    plain = code_map_find(&letter_plain, bytes, utf8_write(code, bytes));
    if (!plain)
        return 1;
    while (*plain != ' ' && count < FOLD_CHARACTER_MAX)
        plain += utf8_decode(plain, strcspn(plain, " "), &out[count++]);
    return count;
}

static enum part part_of(uint32_t code)
{
    if (code < ASCII_END)
        return isalnum((int)code) ? PART_LETTER : PART_SIGN;
    if (code_set_has(&letter_marks, code))
        return PART_MARK;
    if (code_set_has(&letter_unspaced, code))
        return PART_UNSPACED;
    return code_set_has(&letter_word_parts, code) ? PART_LETTER : PART_SIGN;
}

/* On a letter of another script, a mark is only decoration. Some kana have become Han. */
static bool spells(uint32_t mark, uint32_t before)
{
    return mark >= KANA_VOICING ? part_of(before) == PART_UNSPACED : mark >> 8 == before >> 8;
}

static void add(struct folded *out, struct folded_character next)
{
    struct folded_character *last = out->count ? &out->characters[out->count - 1] : NULL;
    uint32_t before = last ? last->code : 0;

    if ((next.code == ' ' && before == ' ') ||
        (part_of(next.code) == PART_MARK && !spells(next.code, before))) {
        if (last)
            last->end = next.end;
    } else if (out->count < FOLD_TEXT_MAX) {
        out->characters[out->count++] = next;
    }
}

static void read_plainly(struct folded *out, const char *text, size_t text_len)
{
    out->count = 0;
    for (size_t at = 0, len; at < text_len; at += MAX(len, 1)) {
        uint32_t codes[FOLD_CHARACTER_MAX];
        uint32_t code = 0;
        size_t count;

        len = utf8_decode(text + at, text_len - at, &code);
        count = len ? fold_character(code, codes) : 0;
        if (count == 0 && out->count > 0)
            out->characters[out->count - 1].end = (uint16_t)(at + MAX(len, 1));
        for (size_t i = 0; i < count; i++)
            add(out, (struct folded_character){
                         .code = codes[i],
                         .start = (uint16_t)at,
                         .end = (uint16_t)(at + len),
                         .was_latin = code < ASCII_END && isalpha((int)code),
                         .is_unlike = len > 1 && code_set_has(&letter_unlike, code),
                     });
    }
}

/* What a run of characters without a space or a sign holds. */
struct word {
    size_t end;
    bool has_letter;
    bool has_small_letter;
};

static struct word word_from(const struct folded *folded, const char *text, size_t first)
{
    struct word word = { .end = first };

    while (word.end < folded->count) {
        const struct folded_character *each = &folded->characters[word.end++];

        if (each->code != '|' && part_of(each->code) == PART_SIGN)
            break;
        word.has_letter |= each->code >= ASCII_END || isalpha((int)each->code);
        word.has_small_letter |= each->was_latin && islower((unsigned char)text[each->start]);
    }
    return word;
}

/* The one ASCII character that it could be taken for, or 0. 'l' stands for i as well. */
static uint32_t shape_of(const struct folded_character *character, const char *text,
                         const struct word *word)
{
    const char *typed = text + character->start;
    uint32_t codes[FOLD_CHARACTER_MAX];
    uint32_t code;
    size_t len = utf8_decode(typed, (size_t)(character->end - character->start), &code);
    const char *look;

    /* "MAIL" is not "mall", and 101 is not "lol". */
    if (code == 'I' || code == GREEK_IOTA || code == CYRILLIC_I)
        return word->has_small_letter ? 'l' : 0;
    if (character->code == '0' || character->code == '1' || character->code == '|')
        return !word->has_letter ? 0 : character->code == '0' ? 'o' : 'l';
    if (code < ASCII_END || fold_character(code, codes) != 1)
        return 0;
    look = code_map_find(&confusable_looks, typed, len);
    if (!look || look[1] != ' ')
        return 0;
    if (look[0] == 'i')
        return character->code == 'i' || character->code == 'l' ? 0 : 'l';
    code = (uint32_t)tolower((unsigned char)look[0]);
    return code == character->code ? 0 : code;
}

static void read_shapes(struct folded *out, const char *text, enum fold_reading reading)
{
    struct word word = { 0 };

    out->is_doubtful = false;
    for (size_t i = 0; i < out->count; i++) {
        uint32_t shape;

        if (i == word.end)
            word = word_from(out, text, i);
        shape = shape_of(&out->characters[i], text, &word);
        out->is_doubtful |= shape != 0;
        if (shape && reading != FOLD_PLAIN)
            out->characters[i].code = shape == 'l' && reading == FOLD_STROKE_AS_I ? 'i' : shape;
    }
}

static void join(struct folded *out)
{
    enum part before = PART_SIGN;

    out->len = 0;
    for (size_t i = 0; i < out->count; i++) {
        struct folded_character *each = &out->characters[i];
        enum part part = part_of(each->code);

        each->joins = part == PART_MARK || (part == PART_LETTER && before == PART_LETTER);
        before = part == PART_MARK ? before : part;
        each->at = (uint16_t)out->len;
        out->len += utf8_write(each->code, out->text + out->len);
    }
    out->characters[out->count] = (struct folded_character){ .at = (uint16_t)out->len };
    out->text[out->len] = 0;
}

void fold_text(struct folded *out, const char *text, enum fold_reading reading)
{
    read_plainly(out, text, strnlen(text, FOLD_TEXT_MAX));
    read_shapes(out, text, reading);
    join(out);
}

void fold_mark(const struct folded *folded, size_t first, size_t end, bool hits[])
{
    if (first < end)
        memset(hits + folded->characters[first].start, true,
               (size_t)(folded->characters[end - 1].end - folded->characters[first].start));
}
