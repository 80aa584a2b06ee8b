/* A user's credentials file. libnats can read one itself, but not one with CRLF line ends. */
#pragma once

#include <nats/nats.h>

/* The file is read anew for each connection, so it may be replaced. `path` is borrowed. */
natsStatus credentials_use(natsOptions *options, const char *path);
