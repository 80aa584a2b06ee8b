#pragma once

int cmd_sweep(int argc, char **argv);
