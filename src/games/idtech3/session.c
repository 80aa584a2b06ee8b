#include "games/idtech3/session.h"

#include "games/idtech3/classifier.h"
#include "games/idtech3/connect.h"
#include "games/idtech3/notice.h"
#include "games/idtech3/route.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { KICK_LINGER_MS = 10000 };

/* Decoding a connect costs many times what relaying one does. */
static const struct rate own_decode_rate = { 5, NS_PER_S };
static const struct rate shared_decode_rate = { 256, NS_PER_S / 256 };
/* Lines about connects that the server has yet to accept, which may be forged. */
static const struct rate connect_line_rate = { 64, NS_PER_S };

struct player {
    struct qport_slot *qport_slot;
    bool wavered; /* It has used several qports, so a reply does not say which is its own. */
    struct challenge challenge; /* The server's, from its challengeResponse to its accepting. */
    bool awaits_info;
    bool connecting;
    bool has_connect_qport;
    uint16_t connect_qport;
    bool join_logged;
    struct bucket decodes;
    uint64_t quiet_since_ns;
};

static bool is_strangers(const struct protocol_context *ctx, const struct qport_slot *qport_slot)
{
    return qport_slot && !ip_equal(&qport_slot->client.ip, &ctx->peer->addr.ip);
}

static void raise_trust(struct protocol_context *ctx, enum trust trust)
{
    ctx->session->trust = MAX(ctx->session->trust, trust);
    ctx->session->timeout_ms = ctx->session->trust == TRUST_PROVEN ? 0 : UNPROVEN_TIMEOUT_MS;
}

static void log_join(struct protocol_context *ctx, struct player *player)
{
    char message[96];

    player->join_logged = true;
    snprintf(message, sizeof message, "connect %s as port %u", addr_text(&ctx->peer->addr).text,
             ctx->session->source.port);
    protocol_log(ctx, LOG_INFO, message, FIELD_ADDR("source", &ctx->session->source));
}

static enum drop pass_sequenced(struct protocol_context *ctx, struct player *player, uint16_t qport)
{
    struct qports *qports = &idtech3_route_of(ctx)->qports;
    struct qport_slot_key key;

    if (player->qport_slot && player->qport_slot->key.qport == qport) {
        if (is_strangers(ctx, player->qport_slot))
            return DROP_SLOT_TAKEN;
        player->qport_slot->heard_ns = ctx->now_ns;
        return DROP_NONE;
    }
    key = idtech3_qport_slot_key(ctx, qport);
    if (is_strangers(ctx, qports_find(qports, &key, ctx->now_ns)))
        return DROP_SLOT_TAKEN;
    if (!player->wavered)
        protocol_resume_state_changed(ctx);
    if (player->qport_slot)
        player->wavered = true;
    else if (!(player->qport_slot = qports_join(qports, &key, &ctx->peer->addr, ctx->now_ns)))
        return DROP_NO_MEMORY;
    raise_trust(ctx, TRUST_QUERY);
    return DROP_NONE;
}

/* Only the server can confirm a slot, so forged datagrams reserve no qport against a connect. */
static enum drop check_qport(struct protocol_context *ctx, struct player *player,
                             const uint8_t *data, size_t len)
{
    struct idtech3_route *route = idtech3_route_of(ctx);
    struct qport_slot_key key;
    struct qport_slot *qport_slot;
    uint16_t qport;

    if (!(player->challenge.text[0] &&
          bucket_take(&player->decodes, own_decode_rate, 1, ctx->now_ns)) &&
        !bucket_take(&route->decodes, shared_decode_rate, 1, ctx->now_ns))
        return DROP_RATE_CAP;
    if (!connect_qport(data, len, &qport))
        return DROP_MALFORMED;
    key = idtech3_qport_slot_key(ctx, qport);
    qport_slot = qports_find(&route->qports, &key, ctx->now_ns);
    if (is_strangers(ctx, qport_slot) && qport_slot->confirmed) {
        notice_show(ctx, "Another player here has your qport. Restart the game and join again.");
        return DROP_SLOT_TAKEN;
    }
    player->has_connect_qport = true;
    player->connect_qport = qport;
    return DROP_NONE;
}

static enum drop pass_connect(struct protocol_context *ctx, struct player *player,
                              const uint8_t *data, size_t len)
{
    enum drop fate = ctx->route->pooled ? DROP_NONE : check_qport(ctx, player, data, len);

    if (fate != DROP_NONE)
        return fate;
    player->connecting = true;
    protocol_resume_state_changed(ctx);
    raise_trust(ctx, TRUST_HANDSHAKE);
    if (!player->join_logged &&
        bucket_take(&idtech3_route_of(ctx)->connect_lines, connect_line_rate, 1, ctx->now_ns))
        log_join(ctx, player);
    return DROP_NONE;
}

static enum drop pass_query(struct protocol_context *ctx, struct player *player,
                            const uint8_t *data, size_t len, bool first)
{
    bool caches = idtech3_settings_of(ctx->route->spec)->query_cache;
    struct reader arguments;
    struct challenge given;
    /* An ET: Legacy client asks this while it joins, and a hidden server answers only its port. */
    bool joining = oob_command(data, len, &arguments) == OOB_GETINFO && player->challenge.text[0] &&
                   oob_challenge(arguments, &given) &&
                   strcmp(given.text, player->challenge.text) == 0;
    enum drop fate;

    /* The query that opened the session was counted when it was admitted. */
    if (first && !caches)
        return DROP_NONE;
    fate = queries_take(ctx, data, len, joining || !caches);
    player->awaits_info |= joining;
    if (joining && fate == DROP_NONE)
        idtech3_note_join_step(ctx);
    return fate;
}

static enum drop pass_up(struct protocol_context *ctx, struct player *player, const uint8_t *data,
                         size_t len, bool first)
{
    struct reader arguments;
    enum oob_command command;
    enum drop fate;
    uint16_t qport;

    if (sequenced_qport(data, len, &qport)) {
        /* Or garbage would be relayed freely from each address that once got a session. */
        fate = ctx->session->trust == TRUST_QUERY && !first
                   ? strays_check(&idtech3_route_of(ctx)->strays, &ctx->peer->addr, data, len,
                                  ctx->now_ns)
                   : DROP_NONE;
        return fate == DROP_NONE ? pass_sequenced(ctx, player, qport) : fate;
    }
    command = oob_command(data, len, &arguments);
    fate = idtech3_filter(ctx, command, len);
    /* The datagram that opened the session has been past the flood guard. */
    if (oob_is_handshake(command) && !first)
        fate = flood_guard_check(&idtech3_route_of(ctx)->flood_guard, ctx);
    if (command == OOB_COOKIE) {
        fate = flood_guard_take_cookie(&idtech3_route_of(ctx)->flood_guard, ctx, arguments);
    } else if (oob_is_query(command)) {
        fate = pass_query(ctx, player, data, len, first);
    } else if (fate == DROP_NONE && command == OOB_CONNECT) {
        fate = pass_connect(ctx, player, data, len);
    } else if (fate == DROP_NONE && command == OOB_GETCHALLENGE) {
        player->join_logged = false;
        raise_trust(ctx, TRUST_HANDSHAKE);
    }
    if (fate == DROP_NONE && oob_is_handshake(command))
        idtech3_note_join_step(ctx);
    idtech3_log_packet(ctx, UP, command, len, fate);
    return fate;
}

static void prove(struct protocol_context *ctx, struct player *player)
{
    struct protocol_session *session = ctx->session;
    struct qport_slot *qport_slot = player->qport_slot;

    if (qport_slot) {
        /* Whoever had the slot must not go on playing in it through the kernel. */
        if (qport_slot->holder)
            protocol_needs_changed(qport_slot->holder);
        qport_slot->holder = session;
        qports_confirm(&idtech3_route_of(ctx)->qports, qport_slot, session->id, &ctx->peer->addr,
                       &session->source);
    }
    raise_trust(ctx, TRUST_PROVEN);
    protocol_resume_state_changed(ctx);
    session->deadline_ns = ctx->now_ns + QPORT_SLOT_REVIEW_NS;
}

static void note_kernel_traffic(struct protocol_context *ctx, const struct player *player)
{
    if (player && player->qport_slot)
        player->qport_slot->heard_ns =
            MAX(player->qport_slot->heard_ns, protocol_kernel_forwarded_ns(ctx, UP));
}

static void leave_qport_slot(struct protocol_context *ctx, const struct player *player)
{
    note_kernel_traffic(ctx, player);
    if (player->qport_slot && player->qport_slot->holder == ctx->session)
        player->qport_slot->holder = NULL;
    qports_leave(&idtech3_route_of(ctx)->qports, player->qport_slot);
}

static bool holds_qport_slot(const struct protocol_context *ctx, const struct player *player)
{
    const struct qport_slot *qport_slot = player->qport_slot;

    return qport_slot && qport_slot->session_id == ctx->session->id &&
           qport_slot->source.port == ctx->session->source.port;
}

static void take_qport_slot(struct protocol_context *ctx, struct player *player)
{
    struct qports *qports = &idtech3_route_of(ctx)->qports;
    struct qport_slot_key key = idtech3_qport_slot_key(ctx, player->connect_qport);

    if (!player->join_logged)
        log_join(ctx, player);
    leave_qport_slot(ctx, player);
    player->qport_slot =
        player->has_connect_qport ? qports_join(qports, &key, &ctx->peer->addr, ctx->now_ns) : NULL;
    player->wavered = false;
    player->connecting = false;
    player->challenge.text[0] = '\0';
    prove(ctx, player);
}

/*
 * A reply is no proof: a server answers getchallenge to anyone, and ET answers junk. Only for a
 * player with a slot does it send connectResponse or anything sequenced.
 */
static void note_sequenced_reply(struct protocol_context *ctx, struct player *player)
{
    const struct qport_slot *qport_slot = player->qport_slot;

    if (!qport_slot || holds_qport_slot(ctx, player))
        return;
    if (!player->wavered && !is_strangers(ctx, qport_slot))
        prove(ctx, player);
}

static enum drop pass_down(struct protocol_context *ctx, struct player *player, const uint8_t *data,
                           size_t len)
{
    struct reader arguments;
    enum oob_command command = oob_command(data, len, &arguments);
    enum drop fate = DROP_NONE;

    if (command == OOB_NONE) {
        note_sequenced_reply(ctx, player);
        return DROP_NONE;
    }
    flood_guard_note_reply(&idtech3_route_of(ctx)->flood_guard, command);
    if (command == OOB_CHALLENGE_RESPONSE || command == OOB_CONNECT_RESPONSE ||
        (command == OOB_INFO_RESPONSE && player->awaits_info))
        idtech3_note_join_answer(ctx, command);
    if (command == OOB_CHALLENGE_RESPONSE) {
        oob_challenge(arguments, &player->challenge);
    } else if (command == OOB_CONNECT_RESPONSE && player->connecting) {
        take_qport_slot(ctx, player);
    } else if (command == OOB_INFO_RESPONSE && player->awaits_info) {
        player->awaits_info = false;
    } else if ((command == OOB_INFO_RESPONSE || command == OOB_STATUS_RESPONSE) &&
               !queries_pass_answer(ctx, command, len)) {
        fate = DROP_REPLY_LIMIT;
    }
    idtech3_log_packet(ctx, DOWN, command, len, fate);
    return fate;
}

/* A connect from a port that the server still knows as a player's would take that slot. */
static bool port_is_taken(struct protocol_context *ctx)
{
    const struct qport_slot *qport_slot =
        qports_find_source(&idtech3_route_of(ctx)->qports, &ctx->session->source, ctx->now_ns);

    return qport_slot && !addr_equal(&qport_slot->client, &ctx->peer->addr);
}

enum drop idtech3_datagram(struct protocol_context *ctx, enum direction direction,
                           const uint8_t *data, size_t len)
{
    struct player *player = ctx->session->state;
    bool first = !player;

    if (first) {
        player = calloc(1, sizeof *player);
        if (!player)
            return DROP_NO_MEMORY;
        ctx->session->state = player;
        ctx->session->timeout_ms = QUERY_TIMEOUT_MS;
        /* A session that ends with state is not given the same port again. */
        if (port_is_taken(ctx)) {
            protocol_end(ctx, "its port is still another player's");
            return DROP_SLOT_TAKEN;
        }
    }
    return direction == UP ? pass_up(ctx, player, data, len, first)
                           : pass_down(ctx, player, data, len);
}

/* While it holds its slot, a sequenced datagram with that qport changes nothing but a time. */
void idtech3_fast_path(struct protocol_context *ctx, struct fast_path paths[DIRECTIONS])
{
    const struct player *player = ctx->session->state;

    if (!player || ctx->session->trust != TRUST_PROVEN || !holds_qport_slot(ctx, player))
        return;
    paths[UP].classifier = paths[DOWN].classifier = IDTECH3_CLASSIFIER;
    paths[UP].words[IDTECH3_FAST_HAS_QPORT] = true;
    paths[UP].words[IDTECH3_FAST_QPORT] = player->qport_slot->key.qport;
}

/* One slot proves one session, or a player who hops ports could fill the table. */
void idtech3_wake(struct protocol_context *ctx)
{
    const struct player *player = ctx->session->state;

    if (!player)
        return;
    if (!player->qport_slot || player->qport_slot->session_id == ctx->session->id) {
        ctx->session->deadline_ns = ctx->now_ns + QPORT_SLOT_REVIEW_NS;
        return;
    }
    ctx->session->trust = TRUST_HANDSHAKE;
    ctx->session->timeout_ms = UNPROVEN_TIMEOUT_MS;
}

bool idtech3_obey(struct protocol_context *ctx, const struct order *order)
{
    struct player *player = ctx->session->state;
    bool plays = player && ctx->session->trust == TRUST_PROVEN;

    note_kernel_traffic(ctx, player);
    if (order->kind == ORDER_BAN && plays)
        notice_show_player(ctx, notice_of_ban(order->ban, ctx->unix_ms).text);
    if (order->kind == ORDER_KICK && plays) {
        notice_show_player(ctx, notice_of_kick(order->reason).text);
        player->quiet_since_ns = ctx->now_ns;
        /* Its slot is still there, so its next datagram would simply carry on. */
        ctx->session->linger_ms = KICK_LINGER_MS;
    }
    /* A plain stop tells players nothing, so that they play on through a restart. */
    if (order->kind == ORDER_STOP && plays && *order->reason)
        notice_show_player(ctx, order->reason);
    return order->kind == ORDER_KICK || order->kind == ORDER_BAN || order->kind == ORDER_STOP;
}

bool idtech3_after_end(struct protocol_context *ctx, const uint8_t *data, size_t len)
{
    struct player *player = ctx->session->state;
    enum oob_command command = oob_command(data, len, NULL);

    if (command == OOB_NONE && player)
        notice_disconnect(ctx, &player->quiet_since_ns);
    return command == OOB_GETCHALLENGE;
}

void idtech3_keep(struct protocol_context *ctx, struct saved *saved)
{
    struct player *player = ctx->session->state;

    if (!saved_enter(saved, 1, player))
        return;
    if (!player && !(player = ctx->session->state = calloc(1, sizeof *player))) {
        saved_fail_no_memory(saved);
        saved_leave(saved);
        return;
    }
    player->qport_slot =
        qports_keep_slot(&idtech3_route_of(ctx)->qports, player->qport_slot, saved, 1, ctx->now_ns);
    if (saved_bool(saved, 2, player->qport_slot && player->qport_slot->holder == ctx->session) &&
        player->qport_slot && player->qport_slot->session_id == ctx->session->id)
        player->qport_slot->holder = ctx->session;
    SAVED_BOOL(saved, 3, player->wavered);
    saved_text(saved, 4, player->challenge.text, sizeof player->challenge.text);
    SAVED_BOOL(saved, 5, player->awaits_info);
    SAVED_BOOL(saved, 6, player->connecting);
    SAVED_BOOL(saved, 7, player->has_connect_qport);
    SAVED_UNSIGNED(saved, 8, player->connect_qport);
    SAVED_BOOL(saved, 9, player->join_logged);
    SAVED_UNSIGNED(saved, 10, player->decodes.full_at_ns);
    SAVED_UNSIGNED(saved, 11, player->quiet_since_ns);
    saved_leave(saved);
}

void idtech3_resume(struct protocol_context *ctx, bool crashed)
{
    const struct player *player = ctx->session->state;

    if (!crashed)
        return;
    raise_trust(ctx, ctx->session->trust);
    if (!player)
        return;
    if (ctx->session->trust == TRUST_PROVEN)
        ctx->session->deadline_ns = ctx->now_ns + QPORT_SLOT_REVIEW_NS;
    /* The record is not written for each datagram. */
    if (player->qport_slot)
        player->qport_slot->heard_ns = ctx->now_ns;
}

void idtech3_close(struct protocol_context *ctx)
{
    struct player *player = ctx->session->state;

    if (player)
        leave_qport_slot(ctx, player);
    free(player);
    ctx->session->state = NULL;
}
