#include "inspect/offline.h"

#include "games/game.h"

static void on_frame(void *arg, uint64_t unix_ns, const struct frame *frame)
{
    struct offline *offline = arg;
    bool to_port = offline->port && frame->to.port == offline->port;
    bool from_port = offline->port && frame->from.port == offline->port;
    struct inspected datagram = { .unix_ns = unix_ns,
                                  .game = offline->game,
                                  .midway = to_port || from_port,
                                  .client = frame->from,
                                  .server = frame->to,
                                  .direction = UP,
                                  .data = frame->data,
                                  .len = frame->len,
                                  .size = frame->size };

    if (from_port && !to_port) {
        inspected_turn_round(&datagram);
    } else if (from_port == to_port && !inspector_orient(offline->inspector, &datagram) &&
               !datagram.midway) {
        /* A capture of a whole interface is full of other programs' traffic; a recording is not. */
        datagram.unknown = !offline->port && (frame->is_raw_ip || offline->game == &raw_game);
        if (!datagram.unknown) {
            offline->skipped++;
            return;
        }
        offline->unknown++;
        datagram.game = &raw_game;
    }
    offline->shown++;
    inspector_show(offline->inspector, &datagram);
}

bool offline_read(struct offline *offline, FILE *file, struct error *err)
{
    return pcap_read(file, on_frame, offline, &offline->not_udp, err);
}
