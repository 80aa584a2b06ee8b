#pragma once

int cmd_et(int argc, char **argv);
