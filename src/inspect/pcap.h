/* Capture files: reads pcap and pcapng, and writes pcap. */
#pragma once

#include "base/error.h"
#include "inspect/skips.h"
#include "io/frame.h"

#include <stdio.h>

enum { PCAP_HEADER_BYTES = 24, PCAP_RECORD_MAX = 16 + FRAME_HEADERS_MAX + DATAGRAM_MAX };

/* The frame is valid only during the call. */
typedef void pcap_visit(void *arg, uint64_t unix_ns, const struct frame *frame);

/*
 * Hands over each UDP datagram as soon as it is read, so a pipe works too. On failure, all that
 * came before the fault has been handed over. All else is added to `skips`.
 */
bool pcap_read(FILE *file, pcap_visit *visit, void *arg, struct skips *skips, struct error *err);

void pcap_write_header(struct writer *w);
void pcap_write_record(struct writer *w, uint64_t unix_ns, const struct frame *frame);
