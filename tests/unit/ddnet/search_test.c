#include "games/ddnet/rules/search.h"

#include "base/text.h"
#include "games/ddnet/rules/words.h"
#include "support/ddnet_fixture.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Each case is a text with brackets around what the rule is to find. */
static void assert_finds(struct rule_set *set, const char *const cases[], size_t count)
{
    struct searcher searcher;

    assert_true(searcher_init(&searcher));
    for (size_t i = 0; i < count; i++) {
        bool hits[FOLD_TEXT_MAX] = { 0 };
        char text[FOLD_TEXT_MAX] = "";
        char shown[FOLD_TEXT_MAX];
        struct writer w = writer_of(shown, sizeof shown);
        size_t len = 0;
        enum finding finding;

        for (const char *at = cases[i]; *at; at++)
            if (!strchr("[]", *at))
                text[len++] = *at;
        finding = search_text(&searcher, set->rules, text, hits);
        for (size_t at = 0; at < len; at++) {
            bool is_hit = finding == FOUND_ALL && hits[at];

            writer_text(&w, is_hit && (at == 0 || !hits[at - 1]) ? "[" : "");
            writer_u8(&w, (uint8_t)text[at]);
            writer_text(&w, is_hit && !hits[at + 1] ? "]" : "");
        }
        assert_string_equal(writer_finish(&w), cases[i]);
        assert_int_equal(search_text(&searcher, set->rules, text, NULL), finding);
    }
    searcher_fini(&searcher);
    rule_set_unref(set);
}

#define FINDS(set, ...)                                                                            \
    assert_finds(set, (const char *[]){ __VA_ARGS__ }, ARRAY_LEN(((const char *[]){ __VA_ARGS__ })))

static struct rule_set *words(const char *list)
{
    struct rule_set *set = rule_set_new(1);
    struct error err;

    set->rules[0].words = word_list_parse(list, strlen(list), &err);
    assert_non_null(set->rules[0].words);
    return set;
}

static struct rule_set *folding(const char *contains, const char *pattern)
{
    struct rule_set *set = rule_set_new(1);
    struct error err;

    set->rules[0].contains = contains ? strdup(contains) : NULL;
    assert_true(!pattern || rule_compile(set->rules, pattern, strlen(pattern), &err));
    assert_true(rule_fold(set->rules, pattern, &err));
    return set;
}

static void only_whole_words_and_phrases_count(void **state)
{
    (void)state;
    FINDS(words("ass\ngo away\ngo\naway now\na$$\ndiscord.gg"), "[ass]", "class assèche bass",
          "[ass], x_[ass]_x [ass]™ [ass]🙂", "[go  \t away now]!", "[go] awayy", "[a$$] ba$$",
          "[discord.gg]/abc", "");
}

static void a_disguise_hides_no_word(void **state)
{
    (void)state;
    FINDS(words("noob\nKill\nidiot\nscheiße\ndamn"), "[NoOb]", "[nóöb]", "[no\u0301o\u0489b\u0301]",
          "[n\u200bo\u00ado\ufe0fb]", "[nоοb]", "[ΝΟΟΒ]", "[ｎｏｏｂ]", "[𝓷𝓸𝓸𝓫]", "[ⓝⓞⓞⓑ]",
          "[ɴᴏᴏʙ]", "[ꓠꓳꓳꓐ]", "[n00b]", "[nøøb]", "[no\u0e31ob]", "[no\377ob]", "[kiII]", "[ki11]",
          "[k1ll]", "[ki||]", "[1d10t]", "[İDİOT]", "[ıdıot]", "[SCHEISSE]", "you\u2800[damn]",
          "|[damn]|");
}

static void ordinary_words_stay_apart(void **state)
{
    (void)state;
    FINDS(words("bum\nporn\nheil\nmall\nlol\nbot\nal\nfail"), "burn pom hell mail MAIL fall FALL",
          "101 AI fáll", "вот Вот", "[вoт] [ВОТ] [l0l] [HEIL] [faíl]");
}

static void every_script_has_its_words(void **state)
{
    (void)state;
    FINDS(words("дурак\nсука\nμαλάκας\n傻瓜\nバカ\nकाम\n바보\nشر\nควาย\nשטן"), "ты [ДУРАК]",
          "[дypaк] [cyka] [CYKA]", "дураки", "[ΜΑΛΑΚΑΣ]", "你是[傻瓜]吗", "この[バカ]め", "[ﾊﾞｶ]",
          "ハカ バガ", "[काम] कम कामना", "[바보] 바봉", "[\u1107\u1161\u1107\u1169]", "[شَـر] سر",
          "ไอ้[ควาย]เอ๊ย", "[שָׂטָן]");
}

static void a_list_has_comments_and_any_line_ending(void **state)
{
    (void)state;
    FINDS(words("\ufeff# rude\r\n\r\n  darn\u00a0\r\nheck # mild\nf#ck\n\u200b\n"),
          "[darn] [heck] [f#ck] f rude mild");
    FINDS(words(""), "anything");
}

static void assert_refused(const char *list, const char *reason)
{
    struct error err;

    assert_null(word_list_parse(list, strlen(list), &err));
    assert_contains(err.text, reason);
}

static void a_bad_list_is_refused_with_its_line(void **state)
{
    static char list[WORD_LIST_MAX_CHARACTERS + 20000];

    (void)state;
    assert_refused("fine\nsch\xf6n\n", ":2: the line is not UTF-8");
    memset(list, 'a', WORD_MAX_BYTES + 1);
    assert_refused(list, ":1: the entry is longer than the limit of 256 bytes");
    for (size_t i = 0; i < sizeof list - 1; i++)
        list[i] = i % 201 == 200 ? '\n' : 'a';
    assert_refused(list, ":5001: the list is longer than the limit of 1000000 characters");
}

static void contains_can_fold(void **state)
{
    (void)state;
    FINDS(folding("Discord.gg", NULL), "x[dіscord.gg]/a [D1SC\u200bORD．GG]", "discord gg");
    FINDS(folding("ДУРАК", NULL), "[дypак]и");
}

static void a_pattern_can_fold(void **state)
{
    (void)state;
    FINDS(folding(NULL, "Discord\\.gg/\\w+"), "[dіscórd.GG/аbc] x");
    FINDS(folding(NULL, "\\bдур[а-я]+\\b"), "ты [ДУРАК] [дypaк]", "дур");
    FINDS(folding(NULL, "straß+e|\\Qé.\\E|\\ü[[:digit:]ö-]"), "[STRASSSSE] [e.] ex [uo] [u-] [u1]");
    FINDS(folding(NULL, "\\d{4}"), "[1010] lolo");
    FINDS(folding(NULL, "\\p{Cyrillic}+"), "pot [рот]");
    FINDS(folding(NULL, "x*"), "a[xx]b[x]");
}

static void no_character_outgrows_its_bytes(void **state)
{
    (void)state;
    for (uint32_t code = 1; code < 0x30000; code++) {
        uint32_t codes[FOLD_CHARACTER_MAX];
        char bytes[4];

        assert_true(fold_character(code, codes) <= utf8_write(code, bytes));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_whole_words_and_phrases_count),
        cmocka_unit_test(a_disguise_hides_no_word),
        cmocka_unit_test(ordinary_words_stay_apart),
        cmocka_unit_test(every_script_has_its_words),
        cmocka_unit_test(a_list_has_comments_and_any_line_ending),
        cmocka_unit_test(a_bad_list_is_refused_with_its_line),
        cmocka_unit_test(contains_can_fold),
        cmocka_unit_test(a_pattern_can_fold),
        cmocka_unit_test(no_character_outgrows_its_bytes),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
