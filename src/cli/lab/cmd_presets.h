#pragma once

int cmd_presets(int argc, char **argv);
