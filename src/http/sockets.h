/* The sockets of all HTTP servers together, as an upgrade sees them. For the control thread. */
#pragma once

#include "base/saved.h"

/* While they are held, new callers wait in the kernel's queue, and a reply ends its connection. */
void http_sockets_hold(bool held);
/* Whether no call is arriving or being answered, but for those that may have no end. */
bool http_sockets_are_quiet(void);

/*
 * Saves the listening sockets. Or restores them, for the next server that asks for the same
 * address. In a check they are another process's, and that server gets some other port.
 */
void http_sockets_keep(struct saved *saved, bool is_check);
/* Closes those that were restored and not asked for. */
void http_sockets_forget(void);
