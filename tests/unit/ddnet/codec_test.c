#include "support/test.h"

#include "games/ddnet/wire/huffman.h"
#include "games/ddnet/wire/packet.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WORDS_MAX = 4, VECTOR_MAX = 4096 };

#define BYTES(literal) (const uint8_t *)(literal), sizeof(literal) - 1

/* Calls `check` with the words of each line that is no comment. Returns how many there were. */
static size_t each_vector(const char *file, void (*check)(char *words[]))
{
    size_t len;
    size_t count = 0;
    char *text = test_data_read(file, &len);
    char *rest = text;

    for (char *line; (line = strsep(&rest, "\n"));) {
        char *words[WORDS_MAX];

        if (line[0] == '#' || line[0] == 0)
            continue;
        for (size_t i = 0; i < WORDS_MAX; i++)
            words[i] = strsep(&line, " ");
        check(words);
        count++;
    }
    free(text);
    return count;
}

static void check_huffman(char *words[])
{
    uint8_t plain[VECTOR_MAX];
    uint8_t packed[VECTOR_MAX];
    uint8_t out[VECTOR_MAX];
    size_t plain_len = test_unhex(words[0], plain, sizeof plain);

    for (size_t version = 1; version <= 2; version++) {
        size_t len = test_unhex(words[version], packed, sizeof packed);
        struct ddnet_huffman exact = ddnet_huffman_of(packed, len, out, plain_len);
        struct ddnet_huffman stepwise = ddnet_huffman_of(packed, len, out, sizeof out);

        assert_int_equal(ddnet_huffman_decode(&exact, SIZE_MAX), DDNET_HUFFMAN_END);
        assert_int_equal(exact.len, plain_len);
        assert_memory_equal(out, plain, plain_len);

        memset(out, 0xaa, sizeof out);
        while (ddnet_huffman_decode(&stepwise, stepwise.len + 1) == DDNET_HUFFMAN_MORE)
            continue;
        assert_int_equal(stepwise.len, plain_len);
        assert_memory_equal(out, plain, plain_len);
    }
}

static void check_huffman_limits(char *words[])
{
    uint8_t packed[VECTOR_MAX];
    uint8_t out[VECTOR_MAX];
    size_t plain_len = test_unhex(words[0], out, sizeof out);
    size_t len = test_unhex(words[1], packed, sizeof packed);
    struct ddnet_huffman cut = ddnet_huffman_of(packed, len - 1, out, sizeof out);

    assert_int_equal(ddnet_huffman_decode(&cut, SIZE_MAX), DDNET_HUFFMAN_BROKEN);
    if (plain_len > 0) {
        struct ddnet_huffman cramped = ddnet_huffman_of(packed, len, out, plain_len - 1);

        assert_int_equal(ddnet_huffman_decode(&cramped, SIZE_MAX), DDNET_HUFFMAN_BROKEN);
    }
}

static void huffman_decodes_what_both_encoders_write(void **state)
{
    assert_int_equal(each_vector("ddnet/huffman_vectors.txt", check_huffman), 62);
}

static void huffman_fails_when_input_or_room_runs_out(void **state)
{
    assert_int_equal(each_vector("ddnet/huffman_vectors.txt", check_huffman_limits), 62);
}

static void check_varint(char *words[])
{
    int32_t expected = (int32_t)strtol(words[0], NULL, 10);
    uint8_t packed[DDNET_VARINT_MAX];
    uint8_t written[DDNET_VARINT_MAX];
    size_t len = test_unhex(words[1], packed, sizeof packed);
    struct reader whole = reader_of(packed, len);
    struct reader cut = reader_of(packed, len - 1);
    struct writer w = writer_of(written, sizeof written);
    int32_t value;

    assert_true(ddnet_read_int(&whole, &value));
    assert_int_equal(value, expected);
    assert_int_equal(reader_left(&whole), 0);
    assert_false(ddnet_read_int(&cut, &value));
    assert_int_equal(cut.pos, 0);
    ddnet_write_int(&w, expected);
    assert_int_equal(w.len, len);
    assert_memory_equal(written, packed, len);
}

static void varints_match_the_game(void **state)
{
    assert_int_equal(each_vector("ddnet/varint_vectors.txt", check_varint), 1000);
}

static void check_uuid(char *words[])
{
    uint8_t expected[1 + DDNET_UUID_BYTES] = { strcmp(words[2], "sys") == 0 };
    uint8_t written[sizeof expected];
    struct writer w = writer_of(written, sizeof written);
    size_t len = 1;
    struct error err;
    unsigned kind;

    for (char *group; (group = strsep(&words[1], "-"));)
        len += test_unhex(group, expected + len, sizeof expected - len);
    assert_true(ddnet_message_parse(words[0], &kind, &err));
    assert_int_equal(ddnet_message_of(&ddnet_wire_06, expected, len).kind, kind);
    ddnet_write_id(&w, &ddnet_wire_06, kind);
    assert_memory_equal(written, expected, sizeof expected);
}

static void extended_messages_are_known_by_uuid(void **state)
{
    assert_int_equal(each_vector("ddnet/uuid_names.txt", check_uuid), 44);
}

static void check_tuning(char *words[])
{
    struct error err;
    unsigned index;
    int32_t wire;

    assert_true(ddnet_tuning_parse(words[1], &index, &err));
    assert_int_equal(index, strtol(words[0], NULL, 10));
    assert_true(ddnet_tuning_to_wire(strtod(words[2], NULL), &wire));
    assert_true(ddnet_tuning_is_default(index, wire));
    assert_true(ddnet_tuning_is_default(index, (int32_t)strtol(words[3], NULL, 10)));
    assert_false(ddnet_tuning_is_default(index, 1234));
}

static void tuning_names_and_defaults_match_the_game(void **state)
{
    assert_int_equal(each_vector("ddnet/tune_params.txt", check_tuning), DDNET_TUNINGS);
}

static void markers_are_truncated_like_the_games(void **state)
{
    int32_t wire;

    assert_true(ddnet_tuning_to_wire(12.34, &wire) && wire == 1234);
    assert_true(ddnet_tuning_to_wire(0.53, &wire) && wire == 52);
    assert_true(ddnet_tuning_to_wire(1.05, &wire) && wire == 104);
    assert_false(ddnet_tuning_to_wire(-3e7, &wire));
}

static void names_parse_in_any_case_and_suggest_the_nearest(void **state)
{
    struct error err;
    unsigned number;

    assert_true(ddnet_message_parse("Sv_Chat", &number, &err));
    assert_int_equal(number, DDNET_SV_CHAT);
    assert_false(ddnet_message_parse("sv_caht", &number, &err));
    assert_contains(err.text, "SV_CHAT");
    assert_false(ddnet_tuning_parse("gravty", &number, &err));
    assert_contains(err.text, "gravity");
}

static void an_overlong_id_names_the_same_message(void **state)
{
    assert_int_equal(ddnet_message_of(&ddnet_wire_06, BYTES("\x22\0hi\0")).kind, DDNET_CL_SAY);
    assert_int_equal(ddnet_message_of(&ddnet_wire_06, BYTES("\xa2\x80\x80\x80\xf0\0hi\0")).kind,
                     DDNET_CL_SAY);
}

static void a_rewrite_keeps_other_fields_and_cuts_between_characters(void **state)
{
    struct ddnet_message chat = ddnet_message_of(&ddnet_wire_06, BYTES("\x06\x01\x05old\0xy"));
    struct ddnet_edit edit = { .message = chat };
    char text[1201] = "";

    ddnet_edit_replace(&edit, ddnet_message_text(&edit.message), "newer");
    assert_int_equal(edit.message.fields.len, 11);
    assert_memory_equal(edit.rewritten, "\x06\x01\x05newer\0xy", 11);

    for (size_t i = 0; i + 1 < sizeof text; i++)
        text[i] = "é"[i % 2];
    ddnet_edit_replace(&edit, ddnet_message_text(&edit.message), text);
    assert_int_equal(edit.message.fields.len, DDNET_BODY_MAX - 1);
    assert_memory_equal(edit.rewritten + edit.message.fields.len - 5, "é\0xy", 5);
}

static void shapes_tell_the_dialects_apart(void **state)
{
    uint8_t sixup[520] = { 0x04, 0, 0, 0xff, 0xff, 0xff, 0xff, 5 };

    assert_int_equal(ddnet_shape_of(BYTES("\x10\0\0\1TKEN\xff\xff\xff\xff")), DDNET_SHAPE_CONNECT);
    assert_int_equal(ddnet_shape_of(BYTES("\x10\0\0\2TKENabcd")), DDNET_SHAPE_CONNECTACCEPT);
    assert_int_equal(ddnet_shape_of(BYTES("\x10\0\0\1")), DDNET_SHAPE_TOKENLESS_CONNECT);
    assert_int_equal(ddnet_shape_of(sixup, sizeof sixup), DDNET_SHAPE_SIXUP_REQUEST);
    assert_int_equal(ddnet_shape_of(sixup, 12), DDNET_SHAPE_SIXUP_ANSWER);
    assert_int_equal(ddnet_shape_of(BYTES("xeab\0\0\xff\xff\xff\xffgie3\7")), DDNET_SHAPE_CONNLESS);
    assert_int_equal(ddnet_shape_of(BYTES("\xff\xff\xff\xffgetstatus 12345")), DDNET_SHAPE_OTHER);
    assert_int_equal(ddnet_shape_of(NULL, 0), DDNET_SHAPE_OTHER);
}

static void a_packet_that_does_not_add_up_is_only_partly_read(void **state)
{
    struct ddnet_packet packet;

    assert_int_equal(ddnet_packet_read(&ddnet_wire_06, &packet, BYTES("\0\0\1\x40\1\7xTOKN")),
                     DDNET_READ);
    assert_int_equal(ddnet_packet_read(&ddnet_wire_06, &packet, BYTES("\0\0\2\x40\1\7xTOKN")),
                     DDNET_PARTLY_READ);
    assert_int_equal(packet.chunk_count, 1);
    assert_int_equal(packet.chunks[0].sequence, 7);
    assert_int_equal(ddnet_packet_read(&ddnet_wire_06, &packet, BYTES("\0\0\1\x40\1\7xyTOKN")),
                     DDNET_PARTLY_READ);
    assert_int_equal(ddnet_packet_read(&ddnet_wire_06, &packet, BYTES("\x10\0\1\0\1xTOKN")),
                     DDNET_UNREADABLE);
    assert_int_equal(ddnet_packet_read(&ddnet_wire_06, &packet, BYTES("\0\0\0TOK")),
                     DDNET_UNREADABLE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(huffman_decodes_what_both_encoders_write),
        cmocka_unit_test(huffman_fails_when_input_or_room_runs_out),
        cmocka_unit_test(varints_match_the_game),
        cmocka_unit_test(extended_messages_are_known_by_uuid),
        cmocka_unit_test(tuning_names_and_defaults_match_the_game),
        cmocka_unit_test(markers_are_truncated_like_the_games),
        cmocka_unit_test(names_parse_in_any_case_and_suggest_the_nearest),
        cmocka_unit_test(an_overlong_id_names_the_same_message),
        cmocka_unit_test(a_rewrite_keeps_other_fields_and_cuts_between_characters),
        cmocka_unit_test(shapes_tell_the_dialects_apart),
        cmocka_unit_test(a_packet_that_does_not_add_up_is_only_partly_read),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
