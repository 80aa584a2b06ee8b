/* The commands. argv[0] is the command's name; each returns the exit status. */
#pragma once

/* Runs the command that argv[0] names. */
int commands_run(int argc, char **argv);

int cmd_relay(int argc, char **argv);
int cmd_check(int argc, char **argv);
int cmd_ctl(int argc, char **argv);
int cmd_demo(int argc, char **argv);
int cmd_et(int argc, char **argv);
int cmd_fit(int argc, char **argv);
int cmd_inputs(int argc, char **argv);
int cmd_inspect(int argc, char **argv);
int cmd_lab(int argc, char **argv);
int cmd_presets(int argc, char **argv);
int cmd_run(int argc, char **argv);
int cmd_sweep(int argc, char **argv);
