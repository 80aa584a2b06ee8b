/* The subcommands of `midlane et`: a client for its control API. */
#pragma once

#include "base/common.h"

/* argv[0] is the subcommand. Returns false, having done nothing, if it is not meant as one. */
bool et_client_run(int argc, char **argv, int *status);
/* Lists them, for the help. */
const char *et_client_describe(char *out, size_t size);
