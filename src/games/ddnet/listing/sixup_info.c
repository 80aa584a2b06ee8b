#include "games/ddnet/listing/sixup_info.h"

#include "base/text.h"
#include "games/ddnet/listing/listing.h"
#include "games/ddnet/settings.h"
#include "games/ddnet/wire/packet.h"

#include <stdio.h>

#define CHECK_INTERVAL_NS (10 * NS_PER_S)
/* Each knock counts towards the server's sv_connlimit. */
#define KNOCK_INTERVAL_NS (60 * NS_PER_S)
/* A server that is full refuses too, but only after it has looked at the dialect. */
#define REFUSAL "0.7 connections"
#define QUERY_TAG "\xff\xff\xff\xffgie3"
#define ANSWER_TAG "\xff\xff\xff\xffinf3"

enum { TAG_BYTES = 8 };
enum { FLAG_TIMES = 2, NO_TIME = -9999, TIME_THAT_IS_TAKEN = -10000, UNANSWERED_MAX = 3 };
/* The server's answer has a host name too, and players may join before the question arrives. */
enum { SAFE_ANSWER_MAX = 1000 };

static bool read_header(struct reader *r, const char *tag, uint32_t *receiver, uint32_t *sender)
{
    return reader_match(r, (uint8_t[]){ DDNET_SIXUP_CONNLESS }, 1) && reader_be32(r, receiver) &&
           reader_be32(r, sender) && reader_match(r, tag, TAG_BYTES);
}

static void write_header(struct writer *w, const char *tag, uint32_t receiver, uint32_t sender)
{
    writer_u8(w, DDNET_SIXUP_CONNLESS);
    writer_be32(w, receiver);
    writer_be32(w, sender);
    writer_text(w, tag);
}

bool ddnet_sixup_query_read(struct ddnet_sixup_query *query, struct reader data)
{
    return read_header(&data, QUERY_TAG, &query->server_token, &query->client_token) &&
           ddnet_read_int(&data, &query->token);
}

static void write_text(struct writer *w, const char *text)
{
    ddnet_write_string(w, text, DDNET_REASON_MAX);
}

static int32_t seconds_of(int32_t score)
{
    if (score == NO_TIME || score == INT32_MIN)
        return -1;
    return score == TIME_THAT_IS_TAKEN ? -NO_TIME : -score;
}

static void write_client(struct writer *w, const struct ddnet_info_client *client, bool times)
{
    write_text(w, client->name);
    write_text(w, client->clan);
    ddnet_write_int(w, client->country);
    ddnet_write_int(w, times ? seconds_of(client->score) : client->score);
    ddnet_write_int(w, !client->is_player);
}

/* Until a server says otherwise it is taken for DDNet, which always counts in times. */
static bool has_times(const struct ddnet_sixup_info *sixup)
{
    return sixup->scores_are_times || !sixup->version[0];
}

static void write_answer(struct writer *w, const struct ddnet_sixup_query *query,
                         const struct ddnet_sixup_info *sixup, const struct ddnet_info *info,
                         size_t counted, size_t listed)
{
    char usual_version[sizeof "0.7↔" + sizeof info->version];
    int32_t players = 0;

    /* Teeworlds' browser can hide a server whose version does not begin with its own. */
    snprintf(usual_version, sizeof usual_version, "0.7↔%s", info->version);
    for (size_t i = 0; i < counted; i++)
        players += info->clients[i].is_player;
    write_header(w, ANSWER_TAG, query->client_token, query->server_token);
    ddnet_write_int(w, query->token);
    write_text(w, sixup->version[0] ? sixup->version : usual_version);
    write_text(w, info->name);
    write_text(w, "");
    write_text(w, info->map);
    write_text(w, info->game_type);
    ddnet_write_int(w, (info->flags & DDNET_INFO_PASSWORD) | (has_times(sixup) ? FLAG_TIMES : 0));
    ddnet_write_int(w, sixup->skill_level);
    ddnet_write_int(w, players);
    ddnet_write_int(w, info->max_players);
    ddnet_write_int(w, (int32_t)counted);
    ddnet_write_int(w, info->max_clients);
    for (size_t i = 0; i < listed; i++)
        write_client(w, &info->clients[i], has_times(sixup));
}

void ddnet_sixup_info_write(struct writer *w, const struct ddnet_sixup_query *query,
                            const struct ddnet_sixup_info *sixup, const struct ddnet_info *info,
                            bool with_clients)
{
    uint8_t data[DDNET_DATAGRAM_MAX];
    struct writer answer = writer_of(data, sizeof data);
    size_t count = 0;

    write_answer(&answer, query, sixup, info, info->listed, 0);
    if (with_clients) {
        for (; count < info->listed; count++) {
            write_client(&answer, &info->clients[count], has_times(sixup));
            if (answer.full)
                break;
        }
    }
    write_answer(w, query, sixup, info, with_clients ? count : info->listed, count);
}

bool ddnet_sixup_is_off(const struct ddnet_sixup_info *sixup)
{
    return sixup->unanswered >= UNANSWERED_MAX;
}

static void wait_for_next_check(const struct protocol_context *ctx, struct ddnet_sixup_info *sixup)
{
    sixup->next_check_ns =
        ctx->now_ns + (sixup->knock == KNOCK_NONE ? CHECK_INTERVAL_NS : KNOCK_INTERVAL_NS);
}

static void note_taken(const struct protocol_context *ctx, struct ddnet_sixup_info *sixup)
{
    wait_for_next_check(ctx, sixup);
    sixup->known = true;
    sixup->unanswered = 0;
    sixup->knock = KNOCK_NONE;
}

void ddnet_sixup_info_check(struct protocol_context *ctx, struct ddnet_sixup_info *sixup,
                            const struct ddnet_info *info)
{
    uint8_t trial[SAFE_ANSWER_MAX];
    uint8_t request[DDNET_SIXUP_REQUEST_BYTES];
    struct writer w = writer_of(trial, sizeof trial);

    /* A refusal follows the ACCEPT at once, so it would have come before this info. */
    if (sixup->knock == KNOCK_ACCEPTED)
        note_taken(ctx, sixup);
    if (ctx->now_ns < sixup->next_check_ns)
        return;
    write_answer(&w, &(struct ddnet_sixup_query){ 0 }, sixup, info, info->listed, info->listed);
    if (w.full && !ddnet_settings_of(ctx->route->spec)->registers)
        return;
    sixup->knock = w.full ? KNOCK_UNDER_WAY : KNOCK_NONE;
    sixup->client_token = (uint32_t)protocol_random(ctx) >> 1;
    sixup->unanswered = MIN(sixup->unanswered + 1, UNANSWERED_MAX);
    if (ddnet_sixup_is_off(sixup))
        wait_for_next_check(ctx, sixup);
    w = writer_of(request, sizeof request);
    ddnet_sixup_control_write(&w, UP, DDNET_SIXUP_TOKEN, UINT32_MAX, sixup->client_token);
    protocol_ask_server(ctx, request, sizeof request);
}

static void hang_up(struct protocol_context *ctx, uint32_t server_token)
{
    uint8_t data[DDNET_CONTROL_MAX];
    struct writer w = writer_of(data, sizeof data);

    ddnet_control_write(&w, &ddnet_wire_07, DDNET_CLOSE, 0, "midlane checked for 0.7",
                        server_token);
    protocol_ask_server(ctx, data, w.len);
}

static void knock(struct protocol_context *ctx, uint32_t server_token, uint32_t client_token)
{
    uint8_t data[DDNET_SIXUP_REQUEST_BYTES];
    struct writer w = writer_of(data, sizeof data);

    ddnet_sixup_control_write(&w, UP, DDNET_CONNECT, server_token, client_token);
    protocol_ask_server(ctx, data, w.len);
    hang_up(ctx, server_token);
}

static bool learn_from_knock(struct protocol_context *ctx, struct ddnet_sixup_info *sixup,
                             struct reader r)
{
    struct ddnet_packet packet;
    uint32_t ours;
    uint32_t theirs;

    if (ddnet_sixup_control_read(r, DOWN, DDNET_CONNECTACCEPT, &ours, &theirs) &&
        ours == sixup->client_token) {
        /* Once more, since a CLOSE that is lost leaves a slot taken until it times out. */
        hang_up(ctx, theirs);
        if (sixup->knock == KNOCK_UNDER_WAY)
            sixup->knock = KNOCK_ACCEPTED;
        return true;
    }
    if (ddnet_packet_read(&ddnet_wire_07, &packet, r.data, r.len) != DDNET_READ ||
        !packet.header.control || packet.control != DDNET_CLOSE ||
        packet.token != sixup->client_token)
        return false;
    if (reader_match(&packet.control_data, REFUSAL, sizeof REFUSAL - 1)) {
        sixup->knock = KNOCK_REFUSED;
        sixup->unanswered = UNANSWERED_MAX;
        wait_for_next_check(ctx, sixup);
    }
    return true;
}

static bool learn_token(struct protocol_context *ctx, const struct ddnet_sixup_info *sixup,
                        struct reader r)
{
    uint8_t query[DDNET_CONTROL_MAX];
    struct writer w = writer_of(query, sizeof query);
    uint32_t ours;
    uint32_t theirs;

    if (!ddnet_sixup_control_read(r, DOWN, DDNET_SIXUP_TOKEN, &ours, &theirs) ||
        ours != sixup->client_token)
        return false;
    if (sixup->knock != KNOCK_NONE) {
        knock(ctx, theirs, ours);
        return true;
    }
    write_header(&w, QUERY_TAG, theirs, ours);
    ddnet_write_int(&w, 0);
    protocol_ask_server(ctx, query, w.len);
    return true;
}

bool ddnet_sixup_info_learn(struct protocol_context *ctx, struct ddnet_sixup_info *sixup,
                            struct reader data)
{
    const char *texts[5]; /* Version, name, host name, map and game type. */
    uint32_t ours;
    uint32_t theirs;
    int32_t token;
    int32_t flags;

    if (!sixup->unanswered)
        return false;
    if (learn_token(ctx, sixup, data))
        return true;
    if (sixup->knock != KNOCK_NONE)
        return learn_from_knock(ctx, sixup, data);
    if (!read_header(&data, ANSWER_TAG, &ours, &theirs) || ours != sixup->client_token ||
        !ddnet_read_int(&data, &token))
        return false;
    for (size_t i = 0; i < ARRAY_LEN(texts); i++)
        if (!reader_string(&data, &texts[i]))
            return false;
    if (!ddnet_read_int(&data, &flags) || !ddnet_read_int(&data, &sixup->skill_level))
        return false;
    text_copy(sixup->version, sizeof sixup->version, texts[0]);
    ddnet_listing_see_hostname(ctx, texts[2]);
    sixup->scores_are_times = (flags & FLAG_TIMES) != 0;
    note_taken(ctx, sixup);
    return true;
}

void ddnet_sixup_info_keep(struct ddnet_sixup_info *sixup, struct saved *saved)
{
    SAVED_BOOL(saved, 1, sixup->known);
    saved_text(saved, 2, sixup->version, sizeof sixup->version);
    SAVED_BOOL(saved, 3, sixup->scores_are_times);
    SAVED_INT32(saved, 4, sixup->skill_level);
    SAVED_UP_TO(saved, 5, sixup->unanswered, UNANSWERED_MAX);
    SAVED_UP_TO(saved, 6, sixup->knock, KNOCK_REFUSED);
    SAVED_UNSIGNED(saved, 7, sixup->client_token);
    SAVED_UNSIGNED(saved, 8, sixup->next_check_ns);
}
