#include "cli/lab/socket_scan.h"

#include "base/file.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { TABLE_TEXT_MAX = 64 << 20, DNS_PORT = 53, REMOTE_COLUMN = 2, INODE_COLUMN = 9 };

struct round {
    struct hold *hold;
    ino_t suspect;
    bool has_read_tables;
    size_t count;
    ino_t *hosts; /* Sorted: the host's bound UDP sockets, but for resolvers'. */
};

static int compare(const void *a, const void *b)
{
    return (*(const ino_t *)a > *(const ino_t *)b) - (*(const ino_t *)a < *(const ino_t *)b);
}

/* 0 for the heading, and for a resolver's socket. */
static ino_t inode_in(char *line)
{
    char *word = strtok_r(line, " ", &line);

    for (int column = 0; word && column < INODE_COLUMN; column++) {
        const char *port = strchr(word, ':');

        if (column == REMOTE_COLUMN && (!port || strtol(port + 1, NULL, 16) == DNS_PORT))
            return 0;
        word = strtok_r(NULL, " ", &line);
    }
    return word ? strtoull(word, NULL, 10) : 0;
}

static void read_table(struct round *round, const char *path)
{
    enum { LINE_BYTES_MIN = 64 };
    struct error unused;
    size_t len;
    char *text = file_read(path, TABLE_TEXT_MAX, &len, &unused);
    size_t most = round->count + len / LINE_BYTES_MIN + 1;
    ino_t *hosts = text ? reallocarray(round->hosts, most, sizeof *hosts) : NULL;

    if (hosts) {
        round->hosts = hosts;
        for (char *rest = text; rest && round->count < most;)
            hosts[round->count++] = inode_in(strsep(&rest, "\n"));
        qsort(hosts, round->count, sizeof *hosts, compare);
    }
    free(text);
}

static bool is_same(int fd, ino_t inode, void *wanted)
{
    (void)fd;
    return inode == *(const ino_t *)wanted;
}

static bool is_stray(int fd, ino_t inode, void *arg)
{
    struct round *round = arg;

    (void)fd;
    if (!round->has_read_tables) {
        read_table(round, "/proc/self/net/udp");
        read_table(round, "/proc/self/net/udp6");
        round->has_read_tables = true;
    }
    /* The shim borrows from the lab. */
    return round->hosts && bsearch(&inode, round->hosts, round->count, sizeof inode, compare) &&
           !process_find_udp(getpid(), is_same, &inode);
}

static void search(pid_t pid, void *arg)
{
    struct round *round = arg;
    ino_t stray = process_find_udp(pid, is_stray, round);

    if (!stray)
        return;
    /* Under the shim it must be seen twice, as libc has sockets of its own for a moment. */
    if (round->hold->way == HOLD_NAMESPACE)
        escapes_note(&round->hold->escapes, pid, "used a UDP socket that midlane did not make");
    else if (stray == round->hold->suspect)
        escapes_note(&round->hold->escapes, pid,
                     "has a UDP socket that the shim does not hold (use --hold namespace)");
    else if (!round->suspect)
        round->suspect = stray;
}

void socket_scan_run(struct hold *hold, const struct child *child)
{
    struct round round = { hold };

    child_visit_family(child, search, &round);
    hold->suspect = round.suspect;
    free(round.hosts);
}
