/* The words of `tc qdisc ... netem`, as a link spec. */
#pragma once

#include "base/error.h"
#include "base/writer.h"

/* Whether this part of a spec, between two commas, is in tc's words. */
bool tc_recognises(const char *text);

/*
 * Takes the text apart, and writes the same link as key=value pairs. What has no equal is refused
 * with the nearest spec. `warnings` gets a sentence for each value that is easily misread.
 */
bool tc_translate(char *text, struct writer *spec, struct writer *warnings, struct error *err);
