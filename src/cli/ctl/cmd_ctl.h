#pragma once

int cmd_ctl(int argc, char **argv);
