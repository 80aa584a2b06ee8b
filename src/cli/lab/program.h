/* What a program's file says about whether a preloaded library can hold it. */
#pragma once

/* Why not, as in "it is static", or NULL. `name` is looked up as execvp() would. */
const char *program_shuts_shim_out(const char *name);
