#include "support/ddnet_chatter.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SETTLE_ROUNDS_MAX = 600, ROUND_MS = 200 };

static const char *const notice_lines[DDNET_WIRES] = { "SV_CHAT 0 -1 a notice\n",
                                                       "SV_CHAT 1 -1 -1 a notice\n" };
/* Longer than what it replaces, so that packets outgrow their size. */
static const char replacement[] =
    "this line was replaced by a rule, with a text that is a good deal "
    "longer than the one that it stands for";
static const char *const openings[DDNET_WIRES][DIRECTIONS] = {
    { [UP] = "CL_SAY 0", [DOWN] = "SV_CHAT 0 3" },
    { [UP] = "CL_SAY 1 -1", [DOWN] = "SV_CHAT 1 3 -1" },
};
static const char *const words[CHATTER_KINDS] = { "plain", "drop", "swap", "note" };

void chatter_add_rules(struct world *world)
{
    static const unsigned kinds[] = { DDNET_CL_SAY, DDNET_SV_CHAT };

    for (size_t i = 0; i < ARRAY_LEN(kinds); i++) {
        world_add_rule(world, kinds[i], words[CHATTER_DROPPED], RULE_DROP, NULL);
        world_add_rule(world, kinds[i], words[CHATTER_REPLACED], RULE_REPLACE, replacement);
        world_add_rule(world, kinds[i], words[CHATTER_NOTICED], RULE_NOTICE, "a notice");
    }
}

static void expect(struct chatter *chatter, enum direction direction, const char *text)
{
    size_t len = chatter->expected_len[direction];
    size_t room = strlen(openings[chatter->pair->wire->index][direction]) + strlen(text) + 3;
    char *all = realloc(chatter->expected[direction], len + room);

    assert(all);
    snprintf(all + len, room, "%s %s\n", openings[chatter->pair->wire->index][direction], text);
    chatter->expected[direction] = all;
    chatter->expected_len[direction] += room - 1;
}

bool chatter_say(struct chatter *chatter, enum direction direction, enum chatter_kind kind,
                 unsigned padding)
{
    struct ddnet_peer *sender = &chatter->pair->ends[direction];
    char text[DDNET_BODY_MAX];

    if (!ddnet_peer_has_room(sender))
        return false;
    snprintf(text, sizeof text, "%s %0*u", words[kind], (int)padding, chatter->lines++);
    ddnet_peer_queue(
        sender,
        ddnet_body_in(sender->wire, "%s %s", openings[chatter->pair->wire->index][direction], text),
        true);
    if (kind != CHATTER_DROPPED)
        expect(chatter, direction, kind == CHATTER_REPLACED ? replacement : text);
    chatter->notices += kind == CHATTER_NOTICED;
    return true;
}

bool chatter_settle(struct chatter *chatter)
{
    struct pair *pair = chatter->pair;

    for (unsigned round = 0; round < SETTLE_ROUNDS_MAX; round++) {
        world_run(pair->world, ROUND_MS);
        if (pair->ends[UP].acked == pair->ends[UP].sequence &&
            pair->ends[DOWN].acked == pair->ends[DOWN].sequence &&
            pair_session(pair)->view.deadline_ns == NEVER)
            return true;
    }
    return false;
}

bool chatter_verify(struct chatter *chatter, bool complete)
{
    size_t notices = 0;
    bool ok = true;

    for (enum direction direction = UP; direction <= DOWN; direction++) {
        const char *expected = chatter->expected[direction] ? chatter->expected[direction] : "";
        size_t len;

        for (const char *line = pair_heard(chatter->pair, direction); ok && *line; line += len) {
            len = (size_t)(strchr(line, '\n') + 1 - line);
            if (direction == DOWN &&
                strncmp(line, notice_lines[chatter->pair->wire->index], len) == 0)
                notices++;
            else if (strncmp(line, expected, len) == 0)
                expected += len;
            else
                ok = false;
        }
        ok &= !complete || *expected == 0;
        free(chatter->expected[direction]);
    }
    ok &= complete ? notices == chatter->notices : notices <= chatter->notices;
    *chatter = (struct chatter){ .pair = chatter->pair, .lines = chatter->lines };
    return ok;
}

bool chatter_crash(struct chatter *chatter)
{
    struct world *world = chatter->pair->world;

    world->host->log[0] = 0;
    fake_crash(world->host);
    if (!strstr(world->host->log, "player told to connect again"))
        return true;
    for (struct flight *flight; (flight = world->flights); free(flight))
        world->flights = flight->next;
    if (fake_drain(world->host, FAKE_UP) != 0 || fake_drain(world->host, FAKE_DOWN) != 1 ||
        !chatter_verify(chatter, false))
        abort();
    pair_rejoin(chatter->pair);
    return false;
}
