#pragma once

int cmd_inputs(int argc, char **argv);
