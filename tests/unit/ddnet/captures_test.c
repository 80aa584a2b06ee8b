/* The game's own traffic, played through the protocol. */
#include "support/ddnet_fixture.h"

#include "config/defaults.h"
#include "games/ddnet/fast/classifier.h"
#include "games/ddnet/hub/spectator.h"
#include "games/game.h"
#include "inspect/pcap.h"
#include "support/fast_path.h"

#include <string.h>

enum { SERVER_PORT = 8303, SECOND_SERVER_PORT = 8304 };

struct replay {
    struct world *world;
    const struct ddnet_wire *wire;
    size_t datagrams;
    size_t snapshots;
    size_t skimmed;
    size_t in_game; /* From the first that the kernel forwards. */
    size_t in_kernel;
};

static enum direction direction_of(const struct frame *frame)
{
    return frame->to.port == SERVER_PORT || frame->to.port == SECOND_SERVER_PORT ? UP : DOWN;
}

static struct replay replay(const char *name, pcap_visit *visit)
{
    struct replay replay = { world_new(route_spec_new(&auto_game)),
                             strstr(name, "07") ? &ddnet_wire_07 : &ddnet_wire_06 };
    char path[512];
    struct error err;
    FILE *file;

    /* Rules that look at the chat and never match, and no login, which adds to the traffic. */
    world_add_rule(replay.world, DDNET_SV_CHAT, "never said", RULE_DROP, NULL);
    world_add_rule(replay.world, DDNET_CL_SAY, "never said", RULE_DROP, NULL);
    world_settings(replay.world)->rcon_scope = RCON_SCOPE_NONE;
    snprintf(path, sizeof path, "%s/ddnet/%s.pcap", TEST_DATA_DIR, name);
    file = fopen(path, "rb");
    assert_non_null(file);
    assert_true(pcap_read(file, visit, &replay, &(struct skips){ 0 }, &err));
    fclose(file);
    world_free(replay.world);
    return replay;
}

static void pass_unchanged(void *arg, uint64_t unix_ns, const struct frame *frame)
{
    struct replay *replay = arg;
    enum direction direction = direction_of(frame);
    const struct addr *server = direction == UP ? &frame->to : &frame->from;
    const char *client = server->port == SERVER_PORT ? ALICE : "192.0.2.1:5001";

    /* What crosses a CLOSE on the wire finds no session. */
    if (fake_ended(replay->world->host, client))
        return;
    assert_passes(replay->world, client, direction, frame->data, frame->len);
    replay->datagrams++;
}

static void real_traffic_passes_byte_for_byte(void **state)
{
    assert_in_range(replay("play_16", pass_unchanged).datagrams, 765, 768);
    assert_in_range(replay("play_19", pass_unchanged).datagrams, 775, 778);
    assert_in_range(replay("lossy_16", pass_unchanged).datagrams, 281, 284);
    assert_int_equal(replay("sixup_19", pass_unchanged).datagrams, 189);
    assert_in_range(replay("play_07", pass_unchanged).datagrams, 644, 647);
}

/* By the decoder: whether it holds nothing but play. */
static bool is_play(const struct ddnet_wire *wire, const struct frame *frame, uint16_t *ack)
{
    struct ddnet_packet packet;

    if (ddnet_packet_read(wire, &packet, frame->data, frame->len) != DDNET_READ ||
        packet.header.resend)
        return false;
    *ack = packet.header.ack;
    for (const struct ddnet_chunk *c = packet.chunks; c < packet.chunks + packet.chunk_count; c++) {
        unsigned kind = ddnet_message_of(wire, c->body, c->len).kind;

        if (c->vital || !(kind == DDNET_INPUT || kind == DDNET_INPUTTIMING || kind == DDNET_SNAP ||
                          kind == DDNET_SNAPSINGLE || kind == DDNET_SNAPEMPTY))
            return false;
    }
    return packet.chunk_count > 0;
}

static void pass_kernel_first(void *arg, uint64_t unix_ns, const struct frame *frame)
{
    struct replay *replay = arg;
    struct fake_host *host = replay->world->host;
    struct fast_path path = { .classifier = FAST_NONE };
    const struct ddnet_pin *pin = (const struct ddnet_pin *)path.words;
    enum fast_verdict verdict;
    uint16_t ack;

    if (fake_session(host, ALICE) && !fake_ended(host, ALICE))
        path = fake_fast_path(host, ALICE, direction_of(frame));
    verdict = fake_classify(&path, frame->data, frame->len);
    if (path.classifier != FAST_NONE)
        assert_int_equal(verdict, is_play(replay->wire, frame, &ack) && ack == pin->ack
                                      ? FAST_FORWARD
                                      : FAST_COME_UP);
    if (verdict == FAST_COME_UP)
        pass_unchanged(arg, unix_ns, frame);
    replay->in_kernel += verdict != FAST_COME_UP;
    replay->in_game += replay->in_kernel > 0;
}

static void the_kernel_agrees_with_the_decoder_and_keeps_most_of_the_game(void **state)
{
    static const char *const names[] = { "play_16", "play_19", "play_07", "lossy_16" };

    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        struct replay played = replay(names[i], pass_kernel_first);

        print_message("%s: %zu of %zu\n", names[i], played.in_kernel, played.in_game);
        assert_true(played.in_game > 200 && 100 * played.in_kernel >= 85 * played.in_game);
    }
}

static void read_snapshots(void *arg, uint64_t unix_ns, const struct frame *frame)
{
    static const bool nothing[DDNET_KINDS_MAX];
    struct replay *replay = arg;
    struct ddnet_spectator spectator = { 0 };
    struct ddnet_packet packet;

    if (ddnet_packet_read(replay->wire, &packet, frame->data, frame->len) != DDNET_READ)
        return;
    for (size_t i = 0; i < packet.chunk_count; i++) {
        struct ddnet_message message =
            ddnet_message_of(replay->wire, packet.chunks[i].body, packet.chunks[i].len);

        if (message.kind != DDNET_SNAPSINGLE)
            continue;
        assert_true(ddnet_spectator_see_snapshot(&spectator, &message));
        assert_false(ddnet_spectator_is_spectating(&spectator));
        replay->snapshots++;
        replay->skimmed += ddnet_packet_skim(replay->wire, frame->data, frame->len, nothing);
    }
}

static void real_snapshots_are_understood_and_mostly_skimmed(void **state)
{
    static const char *const names[] = { "play_16", "play_19", "play_07" };

    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        struct replay result = replay(names[i], read_snapshots);

        assert_true(result.snapshots > 20);
        assert_true(result.skimmed > result.snapshots / 2);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(real_traffic_passes_byte_for_byte),
        cmocka_unit_test(the_kernel_agrees_with_the_decoder_and_keeps_most_of_the_game),
        cmocka_unit_test(real_snapshots_are_understood_and_mostly_skimmed),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
