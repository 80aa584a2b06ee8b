#include "cli/lab/hold.h"

#include "base/file.h"
#include "base/random.h"
#include "base/text.h"
#include "base/writer.h"
#include "cli/lab/program.h"
#include "transports/namespace/setup.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NAME_PREFIX "midlane-"

static void make_setting(struct shim_shared *shim)
{
    uint8_t secret[(sizeof shim->setting - sizeof NAME_PREFIX) / 2];
    struct writer out = writer_of(shim->setting, sizeof shim->setting);

    random_bytes(secret, sizeof secret);
    writer_text(&out, NAME_PREFIX);
    writer_hex(&out, secret, sizeof secret);
    writer_finish(&out);
}

/* The variable alone may be left from a run that is over. */
static bool is_under_shim(void)
{
    const char *setting = getenv(HANDOVER_VARIABLE);
    struct sockaddr_un address;
    bool answers;
    int fd;

    if (!setting || strlen(setting) < HANDOVER_NAME_LEN)
        return false;
    fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    answers = fd >= 0 &&
              connect(fd, (struct sockaddr *)&address, handover_address(&address, setting)) == 0;
    fd_close(&fd);
    return answers;
}

static bool is_passed_on(int fd, ino_t inode, void *found)
{
    (void)inode;
    *(int *)found = fd;
    return !(fcntl(fd, F_GETFD) & FD_CLOEXEC);
}

static bool can_vouch(const struct run_config *config, struct error *err)
{
    int fd;

    if (config->hold == HOLD_SHIM)
        return error_set(err,
                         "--strict cannot know what passes the shim by (leave --hold shim out)");
    return !process_find_udp(getpid(), is_passed_on, &fd) ||
           error_set(err,
                     "--strict cannot hold the UDP socket that the program would inherit as "
                     "descriptor %d (close it, as with %d>&-)",
                     fd, fd);
}

static bool choose(struct hold *hold, const struct run_config *config, const char *program,
                   struct error *err)
{
    bool must = config->strict || config->hold == HOLD_NAMESPACE;
    const char *reason =
        !must && config->hold == HOLD_AUTO ? program_shuts_shim_out(program) : NULL;
    char name[256];

    hold->way = HOLD_SHIM;
    if (!must && !reason)
        return true;
    if (namespace_open(&hold->namespace, err)) {
        hold->way = HOLD_NAMESPACE;
        return true;
    }
    if (must)
        return config->strict ? error_prefix(err, "--strict needs the namespace way: ") : false;
    /* The shim may still hold its children. */
    text_defuse(name, sizeof name, program, strlen(program));
    fprintf(stderr, "midlane run: the shim cannot hold \"%s\", as %s, and midlane %s\n", name,
            reason, err->text);
    return true;
}

bool hold_fork(struct hold *hold, const struct run_config *config, struct child *child, char **argv,
               struct error *err)
{
    struct namespace_shared *namespace = &hold->namespace;

    *hold = (struct hold){ .shim.counts = &hold->counts,
                           .namespace = { .counts = &hold->counts, .escapes = &hold->escapes },
                           .escapes.lock = PTHREAD_MUTEX_INITIALIZER };
    if (is_under_shim())
        return error_set(err, "this is inside another `midlane run`, whose link would be lost "
                              "(for both links, give the outer one --hold namespace)");
    if ((config->strict && !can_vouch(config, err)) || !choose(hold, config, argv[0], err))
        return false;
    if (hold->way == HOLD_SHIM) {
        make_setting(&hold->shim);
        return child_fork_preloaded(child, argv, hold->shim.setting, err);
    }
    if (!child_fork_trapped(child, argv, &namespace->listener, err))
        return false;
    if (helper_hand_over(&namespace->helper, namespace->listener))
        return true;
    error_errno(err, "cannot reach the helper of the network namespace");
    child_fini(child);
    return false;
}

void hold_close(struct hold *hold)
{
    if (hold->way == HOLD_NAMESPACE)
        namespace_close(&hold->namespace);
}
