/* One run of the program under `midlane run --strict`, and the running of many. */
#pragma once

#include "cli/flags/flags.h"

#include <signal.h>

/* The link flags of a run, as indexes: UP, DOWN, and this for --netem. */
enum { BOTH_WAYS = DIRECTIONS, TRIAL_SPECS };

struct trial {
    char *netem[TRIAL_SPECS]; /* NULL where the flag is not given. */
    uint64_t seed;
    bool clean; /* Without the scenario, and with every named link off. */
    char *output;
    char *losses; /* The path for --losses, or NULL. */
    pid_t pid;
    bool done;
    int status;
    uint64_t started_ns;
    double seconds;
};

/* What all runs share. */
struct runner {
    char **program;
    const char *deadline;
    const char *scenario;
    struct flag_values links;
    uint64_t jobs;
    bool lists_losses;
    char *folder;
    unsigned started;
    sigset_t signals;
    sigset_t inherited_mask;
    int signal;  /* The one that interrupted the sweep, or 0. */
    bool broken; /* A run could not be started, which has been printed. */
};

/* Makes the folder for the runs' output, a temporary one if NULL, and takes over the signals. */
bool runner_open(struct runner *runner, const char *folder, struct error *err);
/* Ends the process by the signal that interrupted the sweep, if one did. */
void runner_close(struct runner *runner);
/* Has `midlane run`'s own parser look at the flags. Returns its status; it prints any error. */
int runner_check(const struct runner *runner, const struct trial *trial);
/* Prints a line for each, led by `label`. False if stopped early: some are then not `done`. */
bool runner_run(struct runner *runner, struct trial trials[], size_t count, const char *label);

bool trial_passed(const struct trial *trial);
bool trial_failed(const struct trial *trial);
/* "passed", or why not. These three are for the caller to free. */
char *trial_verdict(const struct trial *trial);
char *trial_link(const struct trial *trial);
/* Quoted for a shell. */
char *trial_command(const struct runner *runner, const struct trial *trial);
void trial_fini(struct trial *trial);
