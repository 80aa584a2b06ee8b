#include "games/ddnet/wire/chat.h"

#include "games/ddnet/moderation/roster.h"

#include <string.h>

static const char blanks[] = " \t\r\n";

/* Mods add ways to talk, so a list of the commands to block would never be complete. */
/* clang-format off */
static const char *const silent_commands[] = {
    /* The server and the map */
    "cmdlist", "practicecmdlist", "credits", "help", "info", "list", "map", "mapinfo", "rules",
    "settings",
    /* The player's own state and view */
    "timeout", "kill", "pause", "spec", "pausevoted", "specvoted", "dnd", "whispers", "emote",
    "eyeemote", "showall", "showothers", "specteam", "ninjajetpack",
    /* Times and records */
    "time", "timer", "timecp", "times", "saytime", "saytimeall", "top", "top5", "top5team",
    "teamtop5", "top5points",
    /* Teams */
    "team", "team0mode", "lock", "unlock", "invite", "join", "swap", "cancelswap", "load",
    "practice", "unpractice",
    /* Practice */
    "r", "rescue", "rescuemode", "back", "tp", "teleport", "tpxy", "lasttp", "tc", "telecursor",
    "totele", "totelecp", "solo", "unsolo", "deep", "undeep", "livefreeze", "unlivefreeze",
    "addweapon", "removeweapon", "weapons", "unweapons", "shotgun", "unshotgun", "grenade",
    "ungrenade", "laser", "unlaser", "rifle", "unrifle", "jetpack", "unjetpack", "ninja", "unninja",
    "infjump", "uninfjump", "endless", "unendless", "setjumps", "setswitch", "invincible",
    "collision", "hookcollision", "hitothers",
};
/* clang-format on */
/* With an argument, these announce a name or a code that the player picked. */
static const char *const silent_when_bare[] = { "rank", "rankteam", "teamrank", "points", "save" };

static bool is_word(const char *text, size_t len, const char *word)
{
    return strlen(word) == len && strncasecmp(text, word, len) == 0;
}

static bool is_listed(const char *name, size_t len, const char *const list[], size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (is_word(name, len, list[i]))
            return true;
    }
    return false;
}

bool ddnet_chat_toggles_pause(const char *text)
{
    static const char *const commands[] = { "/pause", "/spec", "/pausevoted", "/specvoted" };

    return text && is_listed(text, strcspn(text, " "), commands, ARRAY_LEN(commands));
}

/* The command ends at a semicolon. */
static bool is_silent_command(const char *command)
{
    size_t len;
    const char *rest;

    command += strspn(command, " ");
    len = strcspn(command, " ;");
    rest = command + len + strspn(command + len, " ");
    return len == 0 || is_listed(command, len, silent_commands, ARRAY_LEN(silent_commands)) ||
           ((*rest == 0 || *rest == ';') &&
            is_listed(command, len, silent_when_bare, ARRAY_LEN(silent_when_bare)));
}

/* The semicolon before a chain's first command, or NULL. */
static const char *chain_of(const char *text)
{
    return strncmp(text, "/mc;", 4) == 0 ? text + 3 : NULL;
}

/* Splitting at every semicolon, quoted or not, chain or not, errs on the safe side. */
bool ddnet_chat_is_silent(const char *text)
{
    if (text[0] != '/')
        return false;
    if (chain_of(text))
        text = chain_of(text);
    for (; text; text = strchr(text + 1, ';')) {
        if (!is_silent_command(text + 1))
            return false;
    }
    return true;
}

bool ddnet_chat_keep_silent(struct writer *w, const char *text)
{
    bool any = false;

    writer_text(w, "/mc");
    for (const char *next = chain_of(text); next; next = strchr(next + 1, ';')) {
        if (is_silent_command(next + 1)) {
            writer_bytes(w, next, 1 + strcspn(next + 1, ";"));
            any = true;
        }
    }
    return any;
}

/* No more than a message holds, so that there is room for it. */
static void write_words(struct writer *w, const char *words)
{
    writer_bytes(w, words, strnlen(words, DDNET_BODY_MAX));
}

/* In quotes, so that nothing in the words ends the command or runs on into the next. */
static void write_argument(struct writer *w, const char *words)
{
    writer_text(w, " \"");
    for (; *words; words++) {
        if (*words == '"' || *words == '\\')
            writer_u8(w, '\\');
        writer_u8(w, (uint8_t)*words);
    }
    writer_u8(w, '"');
}

static void reword_chain(struct writer *w, const char *text, const char *words)
{
    writer_text(w, "/mc");
    for (const char *next = chain_of(text); next; next = strchr(next + 1, ';')) {
        size_t len = 1 + strcspn(next + 1, ";");
        size_t head = 1 + strspn(next + 1, blanks);

        head += strcspn(next + head, " \t\r\n;\"");
        if (head == len || is_silent_command(next + 1)) {
            writer_bytes(w, next, len);
        } else {
            writer_bytes(w, next, head);
            write_argument(w, words);
        }
    }
}

/* A name without quotes may hold spaces: a server takes the fewest words that name a player. */
static size_t addressee_len(struct ddnet_route *route, const char *text)
{
    if (text[0] == '"') {
        for (size_t i = 1; text[i]; i++) {
            if (text[i] == '"')
                return i + 1;
            if (text[i] == '\\' && (text[i + 1] == '"' || text[i + 1] == '\\'))
                i++;
        }
    }
    for (size_t len = 1; len <= GAME_NAME_MAX && text[len - 1]; len++) {
        if (text[len] == ' ' && ddnet_roster_has_name(route, text, len))
            return len;
    }
    return strcspn(text, " ");
}

/* The end of a command's name, and for /w of its addressee. */
static const char *head_end(struct ddnet_route *route, const char *text, bool *is_whisper)
{
    const char *name = text + 1 + strspn(text + 1, blanks);
    size_t len = strcspn(name, blanks);
    const char *end = name + len;

    *is_whisper = is_word(name, len, "w") || is_word(name, len, "whisper");
    if (*is_whisper) {
        end += strspn(end, blanks);
        end += addressee_len(route, end);
    }
    *is_whisper = *is_whisper || is_word(name, len, "c") || is_word(name, len, "converse");
    return end;
}

bool ddnet_chat_split_whisper(struct ddnet_route *route, const char *text, size_t *name_end,
                              size_t *words)
{
    bool is_whisper = false;

    *name_end = strcspn(text, blanks);
    if (text[0] == '/')
        *words = (size_t)(head_end(route, text, &is_whisper) - text) + 1;
    return is_whisper;
}

/* As a server splits a chain: a semicolon in quotes is only text. */
static size_t command_len(const char *command)
{
    bool is_quoted = false;
    size_t len = 0;

    for (; command[len] && (is_quoted || command[len] != ';'); len++) {
        is_quoted ^= command[len] == '"';
        len += command[len] == '\\' && command[len + 1] == '"';
    }
    return len;
}

static void spare_chain(const char *text, bool hits[])
{
    const char *next = chain_of(text);

    memset(hits, false, (size_t)(next - text));
    for (size_t len; *next; next += len) {
        size_t head = 1 + strspn(next + 1, blanks);

        len = 1 + command_len(next + 1);
        head += strcspn(next + head, " \t\r\n;\"");
        head += strspn(next + head, blanks);
        memset(hits + (next - text), false, is_silent_command(next + 1) ? len : head);
    }
}

void ddnet_chat_spare(struct ddnet_route *route, const char *text, bool hits[])
{
    bool is_whisper;
    const char *end;

    if (text[0] != '/')
        return;
    end = head_end(route, text, &is_whisper);
    if (chain_of(text))
        spare_chain(text, hits);
    else if (ddnet_chat_is_silent(text))
        memset(hits, false, strlen(text));
    else
        memset(hits, false, (size_t)(end - text) + strspn(end, blanks));
    for (size_t i = 0; !is_whisper && text[i]; i++)
        hits[i] &= !strchr(";\"\\", text[i]);
}

void ddnet_chat_reword(struct writer *w, struct ddnet_route *route, const char *text,
                       const char *words)
{
    const char *end;
    bool is_whisper;

    if (text[0] != '/') {
        write_words(w, words);
        return;
    }
    end = head_end(route, text, &is_whisper);
    if (words[0] == '/' && !is_whisper) {
        write_words(w, words);
    } else if (chain_of(text)) {
        reword_chain(w, text, words);
    } else if (ddnet_chat_is_silent(text) || end[strspn(end, blanks)] == 0) {
        /* Above all a timeout code, which must not become the same for every player. */
        writer_text(w, text);
    } else {
        writer_bytes(w, text, (size_t)(end - text));
        writer_u8(w, ' ');
        write_words(w, words);
    }
}
