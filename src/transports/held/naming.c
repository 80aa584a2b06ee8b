#include "transports/held/naming.h"

#include "base/log.h"
#include "base/text.h"
#include "io/process.h"

#include <errno.h>

int naming_read(struct holder *holder, pid_t maker, char name[LINK_NAME_MAX + 1])
{
    struct shard *shard = holder->shard;
    char asked[2 * LINK_NAME_MAX];
    struct error err;

    name[0] = 0;
    if (!process_variable(maker, "MIDLANE_LINK", asked, sizeof asked) && shard->spec->links &&
        shard_may_warn(shard))
        log_warn("cannot read MIDLANE_LINK of a process, so it is on no named link",
                 FIELD_TEXT("process", process_of(maker).name));
    if (!asked[0] || named_links_check(shard->spec->links, asked, &err)) {
        text_copy(name, LINK_NAME_MAX + 1, asked);
        return 0;
    }
    holder->counts->unknown_link = true;
    if (shard_may_warn(shard))
        log_error("socket refused", FIELD_TEXT("process", process_of(maker).name),
                  FIELD_TEXT("cause", err.text));
    return EINVAL;
}

/* Two of the program's sockets share one pair, which belongs to the one that spoke first. */
const char *naming_for_pair(const struct held_socket *sock, const struct addr *remote)
{
    if (sock->link_name[0] || !sock->holder->shard->spec->links)
        return sock->link_name;
    LIST_EACH_OF (struct held_socket, far, &sock->holder->sockets, node) {
        struct addr bound;

        if (!far->link_name[0] || far->closed)
            continue;
        bound = udp_local_addr(far->real.fd);
        if (bound.port == remote->port && ip_covers(&bound.ip, &remote->ip) &&
            udp_is_local(&remote->ip))
            return far->link_name;
    }
    return "";
}
