#pragma once

int cmd_lab(int argc, char **argv);
