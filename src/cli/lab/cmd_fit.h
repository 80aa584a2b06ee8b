#pragma once

int cmd_fit(int argc, char **argv);
