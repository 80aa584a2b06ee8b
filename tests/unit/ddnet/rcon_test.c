#include "moderation/sanction_search.h"
#include "support/ddnet_fixture.h"

#include <stdio.h>
#include <string.h>

#define LOG "RCON_LINE 2026-01-02 03:04:05 I "
#define REST "client=19010 secure=yes flags=1"

static void log_in(struct pair *pair, const char *title)
{
    pair_send(pair, DOWN, "RCON_AUTH_STATUS 1 1");
    pair_send(pair, DOWN, "RCON_LINE %s authentication successful. Access granted.", title);
}

static struct pair *join_as(struct world *world, const char *title)
{
    struct pair *pair = world_join(world, ALICE, "alice", 19010);

    log_in(pair, title);
    pair_heard(pair, DOWN);
    return pair;
}

/* What the command submits, or NULL. */
static const struct command *run(struct pair *pair, const char *line)
{
    struct fake_host *host = pair->world->host;
    size_t before = host->command_count;

    pair_send(pair, UP, "RCON_CMD %s", line);
    return host->command_count > before ? &host->commands[before] : NULL;
}

static void assert_id_means(struct pair *staff, int id, const char *ip)
{
    const struct command *command;
    char line[32];

    pair_heard(staff, DOWN);
    snprintf(line, sizeof line, "proxy_kick_id %d", id);
    command = run(staff, line);
    assert_string_equal(command ? span_text(&command->target.range).text : "nobody", ip);
    if (!command)
        assert_contains(pair_heard(staff, DOWN), "is not known");
}

static void only_the_servers_word_logs_in(void **state)
{
    struct pair *alice = world_join(*state, ALICE, "alice", 19010);

    pair_send(alice, DOWN, "RCON_LINE Admin authentication successful.");
    assert_null(run(alice, "proxy_status"));
    assert_heard(alice, UP, "RCON_CMD proxy_status\n");
    log_in(alice, "Helper");
    pair_send(alice, DOWN, "RCON_LINE Admin authentication successful.");
    assert_null(run(alice, "proxy_ban_ip 192.0.2.9 5"));
    assert_non_null(run(alice, "  PROXY_STATUS"));
    assert_null(run(alice, "status"));
    assert_heard(alice, UP, "RCON_CMD status\n");
}

static void logout_and_rejoin_end_the_privilege(void **state)
{
    struct pair *alice = join_as(*state, "Admin");

    assert_non_null(run(alice, "proxy_status"));
    pair_send(alice, DOWN, "RCON_AUTH_STATUS 0 0");
    pair_reply(alice, (struct command_result){ 0 });
    assert_heard(alice, DOWN, "RCON_AUTH_STATUS 0 0\n");
    assert_null(run(alice, "proxy_status"));
    log_in(alice, "Admin");
    pair_rejoin(alice);
    assert_null(run(alice, "proxy_status"));
    assert_heard(alice, UP, "RCON_CMD proxy_status\n");
}

static void completions_follow_the_level(void **state)
{
    struct pair *alice = world_join(*state, ALICE, "alice", 19010);
    const char *heard;

    log_in(alice, "Admin");
    assert_contains(pair_heard(alice, DOWN), "lifted) s[ip] i[minutes] ?r[reason]\n");
    log_in(alice, "Moderator");
    heard = pair_heard(alice, DOWN);
    assert_string_equal(strstr(heard, "RCON_CMD_"), "RCON_CMD_REM proxy_ban_ip\n"
                                                    "RCON_CMD_REM proxy_ban_id\n"
                                                    "RCON_CMD_REM proxy_unban_ip\n");
}

static void a_command_carries_its_arguments_and_its_author(void **state)
{
    struct pair *alice = join_as(*state, "Admin");
    const struct command *ban = run(alice, "proxy_ban_ip \"2001:db8::/32\" 90  said \"hi\"; #1 ");
    const struct command *mute = run(alice, "proxy_mute_ip 192.0.2.9:5 90 \"a \\\"b\\\"\"");

    assert_int_equal(ban->kind, COMMAND_BAN);
    assert_string_equal(span_text(&ban->target.range).text, "2001:db8::/32");
    assert_int_equal(ban->duration_ms, 90 * 60 * MS_PER_S);
    assert_string_equal(ban->reason, "said \"hi\"; #1");
    assert_string_equal(ban->target.route, "");
    assert_string_equal(ban->by, "admin 'alice' at 192.0.2.1:5000 on main");
    assert_int_equal(mute->duration_ms, 90 * MS_PER_S);
    assert_string_equal(mute->reason, "a \"b\"");
    pair_reply(alice, (struct command_result){ .count = 1 });
    assert_contains(pair_heard(alice, DOWN), "muted 192.0.2.9 for 90 seconds");
    assert_heard(alice, UP, "");
}

static void wrong_arguments_get_the_usage_line(void **state)
{
    static const char *const lines[] = {
        "proxy_ban_ip",
        "proxy_ban_ip 192.0.2.9",
        "proxy_ban_ip bob 5",
        "proxy_ban_ip 192.0.2.9 -1",
        "proxy_ban_ip 192.0.2.9 5m",
        "proxy_ban_ip 192.0.2.9/33 5",
        "proxy_ban_ip 192.0.2.9 99999999999999999999",
    };
    struct pair *alice = join_as(*state, "Admin");

    for (size_t i = 0; i < ARRAY_LEN(lines); i++) {
        assert_null(run(alice, lines[i]));
        assert_contains(pair_heard(alice, DOWN), "usage: proxy_ban_ip <ip> <minutes> [reason]\n");
    }
    assert_null(run(alice, "proxy_unban_ip 192.0.2.9 now"));
    assert_contains(pair_heard(alice, DOWN), "usage: proxy_unban_ip <ip>\n");
    assert_null(run(alice, "proxy_statsu"));
    assert_contains(pair_heard(alice, DOWN), "did you mean proxy_status?");
}

static void the_scope_bounds_commands_and_lists(void **state)
{
    struct pair *alice = join_as(*state, "Admin");
    struct sanction here = { .route = "main", .reason = "here" };
    struct sanction everywhere = { .reason = "everywhere" };
    const struct sanction *both[] = { &everywhere, &here };
    const char *heard;

    world_settings(*state)->rcon_scope = RCON_SCOPE_ROUTE;
    assert_string_equal(run(alice, "proxy_kick_ip 192.0.2.9")->target.route, "main");
    run(alice, "proxy_bans");
    pair_reply(alice, (struct command_result){ .count = 2, .sanctions = both });
    heard = pair_heard(alice, DOWN);
    assert_contains(heard, "1 ban and 0 mutes in force (scope: route main)");
    assert_null(strstr(heard, "everywhere"));
    world_settings(*state)->rcon_scope = RCON_SCOPE_NONE;
    assert_null(run(alice, "proxy_status"));
    assert_contains(pair_heard(alice, DOWN), "scope: none");
}

static void a_search_takes_a_word_and_a_page(void **state)
{
    static const struct {
        const char *line;
        const char *word;
        uint32_t page;
    } cases[] = {
        { "proxy_bans", "", 0 },
        { "proxy_bans 2", "", 2 },
        { "proxy_bans \"2\"", "2", 0 },
        { "proxy_bans 10 3", "10", 3 },
        { "proxy_bans \"wall hack\" 2", "wall hack", 2 },
        { "proxy_find nameless tee ", "nameless tee", 0 },
    };
    struct pair *alice = join_as(*state, "Admin");

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        const struct command *command = run(alice, cases[i].line);

        assert_string_equal(command->search, cases[i].word);
        assert_int_equal(command->page, cases[i].page);
    }
    assert_null(run(alice, "proxy_find"));
    assert_contains(pair_heard(alice, DOWN), "usage: proxy_find <name>\n");
}

static void hidden_addresses_cannot_be_searched(void **state)
{
    struct pair *alice = join_as(*state, "Helper");
    struct sanction ban = { .range = cidr_of(&pair_session(alice)->view.peer.addr.ip, IP_BITS),
                            .by = "admin at 192.0.2.7:1" };
    struct sanction_search search;

    world_settings(*state)->rcon_roles.items[RCON_HELPER].rights |= RIGHT_BANS;
    search = sanction_search_of("192.0.2.", run(alice, "proxy_bans 192.0.2.")->hides_addresses);
    assert_false(sanction_search_finds(&search, &ban));
    search = sanction_search_of("192.0.2.0/24", true);
    assert_false(sanction_search_finds(&search, &ban));
    search = sanction_search_of("192.0.2.0/24", false);
    assert_true(sanction_search_finds(&search, &ban));
}

static void a_level_without_addresses_never_sees_one(void **state)
{
    struct pair *alice = join_as(*state, "Helper");
    struct sanction ban = { .range = cidr_of(&pair_session(alice)->view.peer.addr.ip, IP_BITS),
                            .by = "admin at 192.0.2.7:1" };
    const struct sanction *bans[] = { &ban };
    struct session_info bob = { .client = { ban.range.ip }, .protocol = "ddnet", .name = "b\nob" };
    const char *heard;

    world_settings(*state)->rcon_roles.items[RCON_HELPER].rights |= RIGHT_KICK | RIGHT_BANS;
    pair_send(alice, DOWN, LOG "server: id=0 addr=XXX name='alice' " REST);
    run(alice, "proxy_status");
    pair_reply(alice, (struct command_result){ .sessions = { &bob, 1 } });
    run(alice, "proxy_bans");
    pair_reply(alice, (struct command_result){ .count = 1, .sanctions = bans });
    run(alice, "proxy_kick_id 0");
    pair_reply(alice, (struct command_result){ .count = 1 });
    pair_reply(alice, (struct command_result){ COMMAND_NOT_FOUND, { "nobody at 192.0.2.1" } });
    heard = pair_heard(alice, DOWN);
    assert_contains(heard, "addr=hidden protocol=ddnet name='b\\nob'");
    assert_contains(heard, "kicked 1 player at the address of id 0");
    assert_null(strstr(heard, "192.0.2"));
}

static void a_long_list_ends_with_what_was_left_out(void **state)
{
    static struct session_info crowd[2000];
    struct pair *alice = join_as(*state, "Admin");

    for (size_t i = 0; i < ARRAY_LEN(crowd); i++)
        crowd[i].protocol = "ddnet";
    run(alice, "proxy_status");
    pair_reply(alice, (struct command_result){ .sessions = { crowd, ARRAY_LEN(crowd) } });
    world_run(*state, 200);
    assert_contains(pair_heard(alice, DOWN), " more, which");
}

static void ids_are_learned_by_port_or_by_name(void **state)
{
    struct pair *alice = join_as(*state, "Admin");

    world_join(*state, BOB, "bob", 19010);
    world_join(*state, CAROL, "carol", 19010);
    assert_id_means(alice, 1, "nobody");
    pair_send(alice, DOWN, LOG "server: id=1 addr=127.0.0.1:40001 name='x' " REST);
    pair_send(alice, DOWN, LOG "server: id=2 addr=<{[2001:db8::9]:40002}> connecting");
    assert_id_means(alice, 1, "192.0.2.2");
    assert_id_means(alice, 2, "2001:db8::3");
    pair_send(alice, DOWN, LOG "server: id=1 addr=XXX name='carol' " REST);
    assert_id_means(alice, 1, "2001:db8::3");
    assert_id_means(alice, 2, "nobody");
    pair_send(alice, DOWN, LOG "server: id=1 addr=XXX name='stranger' " REST);
    assert_id_means(alice, 1, "nobody");
}

static void nothing_doubtful_teaches_an_id(void **state)
{
    struct pair *alice = join_as(*state, "Admin");
    struct pair *bob = world_join(*state, BOB, "bob", 19010);

    pair_send(alice, DOWN, LOG "chat: 2:0:x: I server: id=1 addr=XXX name='bob' " REST);
    pair_send(alice, DOWN, "SV_CHAT 0 -1 id=1 addr=XXX name='bob' " REST);
    pair_send(bob, DOWN, LOG "server: id=1 addr=XXX name='bob' " REST);
    pair_send(alice, DOWN, LOG "server: id=2 addr=XXX name='bob' client=' " REST);
    pair_send(alice, DOWN, LOG "server: id=3 addr=XXX name='bob' client=0.7:1 secure=yes");
    for (int id = 1; id <= 3; id++)
        assert_id_means(alice, id, "nobody");

    world_settings(*state)->unique_names = false;
    world_join(*state, CAROL, "bob", 19010);
    pair_send(alice, DOWN, LOG "server: id=1 addr=XXX name='bob' " REST);
    assert_id_means(alice, 1, "nobody");
}

static void an_id_is_forgotten_when_it_may_have_changed_hands(void **state)
{
    struct pair *alice = join_as(*state, "Admin");
    struct pair *bob = world_join(*state, BOB, "bob", 19010);

    pair_send(alice, DOWN, LOG "server: id=1 addr=XXX name='bob' " REST);
    pair_send(bob, UP, "CL_SAY 0 /timeout code");
    assert_id_means(alice, 1, "nobody");
    pair_send(alice, DOWN, LOG "server: id=1 addr=XXX name='bob' " REST);
    assert_id_means(alice, 1, "192.0.2.2");
    pair_order(bob, (struct order){ ORDER_KICK });
    assert_id_means(alice, 1, "nobody");
}

static void a_logout_counts_even_while_it_waits_its_turn(void **state)
{
    struct world *world = *state;
    struct pair *alice = join_as(world, "Admin");

    fake_deliver(world->host, ALICE, DOWN, BYTES("\0\0\1\x40\3\xf0\x15\0\0" TOKEN));
    assert_null(run(alice, "proxy_status"));
}

static void a_login_lapses_once_the_server_has_fallen_silent(void **state)
{
    struct world *world = *state;
    struct pair *alice = join_as(world, "Admin");

    world->host->shard->spec->timeout_ns = 300 * NS_PER_S;
    for (int minutes = 1; minutes <= 2; minutes++) {
        fake_advance(world->host, 60 * NS_PER_S);
        ddnet_peer_queue(&alice->ends[UP], ddnet_body_of("RCON_CMD proxy_status"), true);
        ddnet_peer_flush(&alice->ends[UP], world->host->now_ns);
        world_deliver(world);
        assert_int_equal(world->host->command_count, 1);
    }
    assert_heard(alice, UP, "RCON_CMD proxy_status\n");
}

static uint64_t forwarded_just_now(const struct session *session, enum direction direction)
{
    return session->shard->worker->now_ns;
}

static void leave_alone(struct session *session)
{
}

static void a_login_lasts_while_only_the_kernel_hears_the_server(void **state)
{
    struct offload_hooks kernel = { leave_alone, forwarded_just_now, leave_alone, leave_alone };
    struct world *world = *state;
    struct pair *alice = join_as(world, "Admin");

    world->host->shard->spec->timeout_ns = 300 * NS_PER_S;
    fake_advance(world->host, 120 * NS_PER_S);
    world->host->shard->engine->offload = &kernel;
    pair_session(alice)->flows = (struct session_flows *)&kernel;
    ddnet_peer_queue(&alice->ends[UP], ddnet_body_of("RCON_CMD proxy_status"), true);
    ddnet_peer_flush(&alice->ends[UP], world->host->now_ns);
    world_deliver(world);
    pair_session(alice)->flows = NULL;
    world->host->shard->engine->offload = NULL;
    assert_int_equal(world->host->command_count, 1);
}

static const char *log_in_with(struct pair *pair, const char *line)
{
    pair_send(pair, DOWN, "RCON_AUTH_STATUS 1 1");
    pair_send(pair, DOWN, "RCON_LINE %s", line);
    return pair_heard(pair, DOWN);
}

static void the_login_line_that_names_a_role_is_known_too(void **state)
{
    struct pair *alice = world_join(*state, ALICE, "alice", 20010);

    log_in_with(alice, "Successfully authenticated as admin. Full remote console access granted.");
    assert_contains(run(alice, "proxy_ban_ip 192.0.2.9 5")->by, "admin 'alice'");
    log_in_with(alice, "Successfully authenticated as moderator.");
    assert_null(run(alice, "proxy_ban_ip 192.0.2.9 5"));
    assert_non_null(run(alice, "proxy_kick_ip 192.0.2.9"));
}

static void another_role_has_only_the_rights_that_it_is_given(void **state)
{
    struct pair *alice = join_as(*state, "Admin");
    struct rcon_roles *roles = &world_settings(*state)->rcon_roles;
    const char *heard = log_in_with(alice, "Successfully authenticated as admin.jr. Limited.");

    assert_contains(heard, "the role \"admin.jr\" may not use");
    assert_contains(heard, "RCON_CMD_REM proxy_status");
    assert_null(run(alice, "proxy_status"));
    assert_contains(pair_heard(alice, DOWN), "[rcon_levels] does not name it");
    roles->items[roles->count++] = (struct rcon_role){ "Admin.Jr", RIGHT_KICK };
    assert_null(run(alice, "proxy_status"));
    assert_contains(run(alice, "proxy_kick_ip 192.0.2.9")->by, "admin.jr 'alice'");
    assert_heard(alice, UP, "");
}

static void another_role_ranks_by_its_rights(void **state)
{
    struct pair *alice = join_as(*state, "Admin");
    struct rcon_roles *roles = &world_settings(*state)->rcon_roles;
    unsigned admin = roles->items[RCON_ADMIN].rights;
    const struct {
        unsigned rights;
        enum level level;
        bool goes_wide;
    } cases[] = {
        { RIGHT_KICK, LEVEL_HELPER, false },
        { RIGHT_KICK | RIGHT_RANGES, LEVEL_HELPER, true },
        { admin, LEVEL_MODERATOR, false },
        { admin | RIGHT_RANGES, LEVEL_ADMIN, true },
    };

    roles->count++;
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        roles->items[roles->count - 1] = (struct rcon_role){ "referee", cases[i].rights };
        log_in_with(alice, "Successfully authenticated as referee.");
        assert_int_equal(run(alice, "proxy_kick_ip 192.0.2.0/24")->level, cases[i].level);
        assert_int_equal(run(alice, "proxy_kick_ip 192.0.2.0/23") != NULL, cases[i].goes_wide);
    }
}

static void a_login_that_is_not_understood_is_reported(void **state)
{
    struct world *world = *state;
    struct pair *alice = join_as(world, "Admin");
    const char *warning;

    assert_contains(log_in_with(alice, "Welcome, boss."), "login line was not understood");
    assert_contains(log_in_with(alice, "Successfully authenticated as "), "was not understood");
    assert_null(run(alice, "proxy_status"));
    assert_contains(pair_heard(alice, DOWN), "was not understood");
    warning = strstr(world->host->log, "rcon login not understood");
    assert_non_null(warning);
    assert_contains(warning, "Welcome, boss.");
    assert_null(strstr(warning + 1, "rcon login not understood"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        auto_test(only_the_servers_word_logs_in),
        auto_test(logout_and_rejoin_end_the_privilege),
        auto_test(completions_follow_the_level),
        auto_test(a_command_carries_its_arguments_and_its_author),
        auto_test(wrong_arguments_get_the_usage_line),
        auto_test(the_scope_bounds_commands_and_lists),
        auto_test(a_search_takes_a_word_and_a_page),
        auto_test(hidden_addresses_cannot_be_searched),
        auto_test(a_level_without_addresses_never_sees_one),
        auto_test(a_long_list_ends_with_what_was_left_out),
        auto_test(ids_are_learned_by_port_or_by_name),
        auto_test(nothing_doubtful_teaches_an_id),
        auto_test(an_id_is_forgotten_when_it_may_have_changed_hands),
        auto_test(a_logout_counts_even_while_it_waits_its_turn),
        auto_test(a_login_lapses_once_the_server_has_fallen_silent),
        auto_test(a_login_lasts_while_only_the_kernel_hears_the_server),
        auto_test(the_login_line_that_names_a_role_is_known_too),
        auto_test(another_role_has_only_the_rights_that_it_is_given),
        auto_test(another_role_ranks_by_its_rights),
        auto_test(a_login_that_is_not_understood_is_reported),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
