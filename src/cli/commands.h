/* The table of commands. Each takes its own name as argv[0], and returns the exit status. */
#pragma once

/* Runs what the program's command line asks for. */
int commands_dispatch(int argc, char **argv);
