#include "support/screens.h"

#include "base/range_set.h"
#include "config/defaults.h"
#include "engine/call.h"
#include "games/common/cookie.h"
#include "games/ddnet/settings.h"
#include "games/game.h"
#include "games/idtech3/settings.h"
#include "games/screens.bpf.h"
#include "offload/strangers/screen.h"
#include "support/idtech3.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TRIAL_BYTES = 1500 };

#define STRANGER "192.0.2.1:5000"

static void deny_all(struct route_spec *spec)
{
    struct inline_list *list = calloc(1, sizeof *list);

    if (!list || !(list->set = range_set_new()) || !range_set_seal(list->set))
        abort();
    atomic_init(&list->refs, 1);
    spec->access.lists[ACCESS_ALLOW].written = list;
    strcpy(spec->access.deny_reason, "no");
}

static struct route_spec *idtech3_spec(unsigned trial)
{
    struct route_spec *spec = q3_spec();
    struct idtech3_settings *settings = idtech3_settings_of(spec);

    settings->punkbuster = trial & TRIAL_EXTRAS;
    if (trial & TRIAL_EXTRAS) {
        settings->rcon_from = (struct cidr_list){ malloc(sizeof(struct cidr)), 1 };
        if (!settings->rcon_from.items)
            abort();
        settings->rcon_from.items[0] = (struct cidr){ ip_from_v4(0), IPV4_PREFIX_BITS };
    }
    return spec;
}

static struct route_spec *ddnet_spec(unsigned trial)
{
    struct route_spec *spec = route_spec_new(trial & TRIAL_AUTO ? &auto_game : &ddnet_game);
    struct error err;

    if (!spec || !endpoint_parse("10.0.0.2:8303", &spec->server, &err))
        abort();
    ddnet_settings_of(spec)->allow_sixup = trial & TRIAL_EXTRAS;
    ddnet_settings_of(spec)->registers = trial & TRIAL_LISTED;
    ddnet_settings_of(spec)->cookies =
        trial & TRIAL_COOKIES ? DDNET_COOKIES_ALWAYS : DDNET_COOKIES_OFF;
    return spec;
}

/* Under `auto`, cookies begin once the server has shown itself to be DDNet. */
static void show_ddnet(struct fake_host *host)
{
    static const char client[] = "192.0.2.2:5000";

    fake_deliver(host, client, UP, "\x10\0\0\x01TKEN\xff\xff\xff\xff", 12);
    fake_deliver(host, client, DOWN, "\x10\0\0\x02TKENabcd", 12);
}

static struct fake_host *host_for(unsigned trial)
{
    struct route_spec *spec = trial & TRIAL_IDTECH3 ? idtech3_spec(trial) : ddnet_spec(trial);
    struct fake_host *host;

    if (trial & TRIAL_DENIED)
        deny_all(spec);
    host = trial & TRIAL_IDTECH3 ? q3_start(spec, 40) : fake_host_new(spec);
    if (spec->game == &auto_game)
        show_ddnet(host);
    if (trial & TRIAL_BANNED)
        fake_ban(host, &(struct sanction){ .reason = "no" });
    fake_drain(host, FAKE_PUBLIC);
    return host;
}

static void write_cookie(const struct fake_host *host, const struct peer *sender, uint8_t *data,
                         size_t len)
{
    uint32_t cookie = htonl(cookie_make(&host->shard->view.cookie_key, sender, host->now_ns));

    if (len >= 7)
        memcpy(data[0] == 0x04 ? data + 3 : data + len - sizeof cookie, &cookie, sizeof cookie);
}

/* As the kernel program does it. */
static uint32_t ask_screen(struct fake_host *host, unsigned trial, const struct peer *sender,
                           const uint8_t *data, size_t len, struct screen_answer *answer)
{
    struct call call = call_for_shard(host->shard, NULL);
    struct screen_policy policy = { 0 };
    struct screen_datagram datagram = {
        .len = len,
        .standing = trial & TRIAL_DENIED   ? STANDING_DENIED
                    : trial & TRIAL_BANNED ? STANDING_BANNED
                                           : STANDING_GOOD,
        .from_port = sender->addr.port,
        .to_port = sender->local.port,
        .now_ns = host->now_ns,
    };

    memcpy(&datagram.from, &sender->addr.ip, sizeof datagram.from);
    memcpy(datagram.head, data, MIN(len, sizeof datagram.head));
    if (len >= sizeof datagram.tail)
        memcpy(datagram.tail, data + len - sizeof datagram.tail, sizeof datagram.tail);
    host->shard->protocol->screen(&call.ctx, &policy);
    return games_screen(&policy, &datagram, answer);
}

static bool agrees(unsigned trial, uint32_t verdict, const struct screen_answer *answer,
                   enum drop fate, bool has_session, const struct fake_datagram *reply, size_t len)
{
    bool is_dropped_alike = !has_session && fate == screen_drops[SCREEN_REASON(verdict)];

    switch (SCREEN_LANE(verdict)) {
    case LANE_JUNK:
        return is_dropped_alike && !reply;
    case LANE_REFUSAL:
        /* A proven sender's echo may not decode, which the screen cannot see. */
        return is_dropped_alike || ((trial & TRIAL_KNOWS) && !has_session && fate == DROP_FILTERED);
    case LANE_ANSWER:
        return is_dropped_alike && reply && reply->len == answer->len && answer->len <= len &&
               memcmp(reply->data, answer->bytes, reply->len) == 0;
    case LANE_QUERY:
        return fate != DROP_BANNED && fate != DROP_NOT_ALLOWED && fate != DROP_FILTERED;
    default:
        return true;
    }
}

uint32_t screens_compare(unsigned trial, const uint8_t *given, size_t len)
{
    const char *client = (trial & TRIAL_IDTECH3) && (trial & TRIAL_LISTED) ? Q3_MASTER : STRANGER;
    struct fake_host *host = host_for(trial);
    struct peer sender = { fake_addr(client), host->shard->view.listen };
    struct screen_answer answer = { 0 };
    uint8_t data[TRIAL_BYTES];
    uint32_t verdict;
    enum drop fate;

    len = MIN(len, sizeof data);
    memcpy(data, given, len);
    if (trial & TRIAL_KNOWS)
        write_cookie(host, &sender, data, len);
    verdict = ask_screen(host, trial, &sender, data, len, &answer);
    fate = fake_deliver(host, client, UP, data, len);
    if (!agrees(trial, verdict, &answer, fate, fake_session(host, client),
                fake_take(host, FAKE_PUBLIC), len)) {
        fprintf(stderr, "trial %#x, %zu bytes: the verdict is %#x, but the fate is %s\n", trial,
                len, verdict, drop_name(fate));
        abort();
    }
    fake_host_free(host);
    return verdict;
}
