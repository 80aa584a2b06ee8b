#include "support/test.h"

#include "base/random.h"
#include "games/ddnet/wire/packet.h"
#include "games/ddnet/wire/token_tail.h"
#include "inspect/pcap.h"
#include "support/ddnet_compress.h"

#include <stdio.h>
#include <string.h>

/* Their codes are the shortest and the longest. */
#define SHORT_TOKEN 0x00000000u
#define LONG_TOKEN 0x77777777u

struct splices {
    uint64_t random;
    size_t compressed;
};

static void assert_same_chunks(const struct ddnet_packet *a, const struct ddnet_packet *b)
{
    assert_int_equal(a->header.ack, b->header.ack);
    assert_int_equal(a->chunk_count, b->chunk_count);
    for (size_t i = 0; i < a->chunk_count; i++) {
        assert_int_equal(a->chunks[i].len, b->chunks[i].len);
        assert_memory_equal(a->chunks[i].body, b->chunks[i].body, a->chunks[i].len);
    }
}

static void splice_captured(void *arg, uint64_t unix_ns, const struct frame *frame)
{
    struct splices *splices = arg;
    struct ddnet_token_tail to = ddnet_token_tail_of((uint32_t)random_next(&splices->random));
    struct ddnet_token_tail from;
    struct ddnet_packet before;
    struct ddnet_packet after;
    uint8_t out[DDNET_DATAGRAM_MAX];
    uint8_t back[DDNET_DATAGRAM_MAX];
    size_t len;

    if (ddnet_packet_read(&ddnet_wire_06, &before, frame->data, frame->len) != DDNET_READ)
        return;
    from = ddnet_token_tail_of(before.token);
    assert_false(ddnet_token_tail_ends(&to, frame->data, frame->len));
    len = ddnet_token_tail_splice(&from, &to, frame->data, frame->len, out);
    assert_int_equal(ddnet_packet_read(&ddnet_wire_06, &after, out, len), DDNET_READ);
    assert_int_equal(after.token, to.token);
    assert_same_chunks(&before, &after);

    /* Old encoders end with a spare zero where the bits fill their last byte. */
    len = ddnet_token_tail_splice(&to, &from, out, len, back);
    assert_in_range(len, frame->len - 1, frame->len);
    assert_memory_equal(back, frame->data, len);
    splices->compressed += before.header.compressed;
}

static void real_packets_take_any_token_and_give_it_back(void **state)
{
    static const char *const names[] = { "play_16", "play_19", "lossy_16" };
    struct splices splices = { 1 };

    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        char path[512];
        struct error err;
        FILE *file;

        snprintf(path, sizeof path, "%s/ddnet/%s.pcap", TEST_DATA_DIR, names[i]);
        file = fopen(path, "rb");
        assert_non_null(file);
        assert_true(pcap_read(file, splice_captured, &splices, &(struct skips){ 0 }, &err));
        fclose(file);
    }
    assert_true(splices.compressed > 1000);
}

static size_t seal(uint8_t *plain, size_t body_len, uint32_t token)
{
    struct writer w = writer_of(plain, DDNET_DATAGRAM_MAX);

    w.len = DDNET_HEADER_BYTES + body_len;
    ddnet_packet_seal(&w, &ddnet_wire_06, &(struct ddnet_header){ .chunk_count = 1 }, token);
    return w.len;
}

static uint32_t any_token(uint64_t *random)
{
    uint64_t choice = random_next(random);

    return choice % 8 == 0 ? SHORT_TOKEN : choice % 8 == 1 ? LONG_TOKEN : (uint32_t)(choice >> 32);
}

static void splice_equals_compressing_with_the_other_token(void **state)
{
    uint64_t random = 2;

    assert_int_equal(ddnet_token_tail_of(SHORT_TOKEN).count, 4);
    assert_int_equal(ddnet_token_tail_of(LONG_TOKEN).count, 60);
    for (int round = 0; round < 5000; round++) {
        struct ddnet_token_tail from = ddnet_token_tail_of(any_token(&random));
        struct ddnet_token_tail to = ddnet_token_tail_of(any_token(&random));
        size_t body_len = random_next(&random) % 24;
        uint8_t plain[DDNET_DATAGRAM_MAX];
        uint8_t packed[128];
        uint8_t expected[128];
        uint8_t out[DDNET_DATAGRAM_MAX];
        size_t len;
        size_t expected_len;

        for (size_t i = 0; i < body_len; i++)
            plain[DDNET_HEADER_BYTES + i] = (uint8_t)random_next(&random);
        len = ddnet_compress(plain, seal(plain, body_len, from.token), packed, sizeof packed);
        len += random_next(&random) % 3;
        expected_len =
            ddnet_compress(plain, seal(plain, body_len, to.token), expected, sizeof expected);
        assert_int_equal(ddnet_token_tail_splice(&from, &to, packed, len, out), expected_len);
        assert_memory_equal(out, expected, expected_len);
    }
}

static void packet_that_would_grow_too_long_leaves_uncompressed(void **state)
{
    enum { BODY_LEN = 740 };
    struct ddnet_token_tail from = ddnet_token_tail_of(SHORT_TOKEN);
    struct ddnet_token_tail to = ddnet_token_tail_of(LONG_TOKEN);
    uint8_t plain[DDNET_DATAGRAM_MAX];
    uint8_t packed[DDNET_DATAGRAM_MAX];
    uint8_t out[DDNET_DATAGRAM_MAX];
    size_t len;

    memset(plain, 0x77, sizeof plain);
    len = ddnet_compress(plain, seal(plain, BODY_LEN, from.token), packed, sizeof packed);
    assert_in_range(len, 1391, 1397);
    len = ddnet_token_tail_splice(&from, &to, packed, len, out);
    assert_int_equal(len, seal(plain, BODY_LEN, to.token));
    assert_memory_equal(out, plain, len);
}

static void nothing_shorter_than_its_token_ends_in_it(void **state)
{
    struct ddnet_token_tail tail = ddnet_token_tail_of(0x01000000);
    struct ddnet_token_tail zeros = { .count = 8 };

    assert_false(ddnet_token_tail_ends(&tail, (const uint8_t *)"\0\0\1\0\0\0", 6));
    assert_false(ddnet_token_tail_ends(&tail, (const uint8_t *)"\x80\0\1\0\0\0", 6));
    assert_false(ddnet_token_tail_ends(&zeros, (const uint8_t *)"\x80\0\1\x8a\x1b", 5));
    assert_true(ddnet_token_tail_ends(&zeros, (const uint8_t *)"\x80\0\1\0\x8a\x1b", 6));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(real_packets_take_any_token_and_give_it_back),
        cmocka_unit_test(splice_equals_compressing_with_the_other_token),
        cmocka_unit_test(packet_that_would_grow_too_long_leaves_uncompressed),
        cmocka_unit_test(nothing_shorter_than_its_token_ends_in_it),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
