/* Which named link a held socket is on: the one in MIDLANE_LINK of the process that made it. */
#pragma once

#include "transports/held/sockets.h"

#include <sys/types.h>

/* Returns 0, or for an unknown name the errno with which the socket is to be refused. */
int naming_read(struct holder *holder, pid_t maker, char name[LINK_NAME_MAX + 1]);
/* The socket's own, or else that of the program's socket at the remote address, or "". */
const char *naming_for_pair(const struct held_socket *sock, const struct addr *remote);
