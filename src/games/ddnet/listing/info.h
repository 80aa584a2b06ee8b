/* What a server says of itself to a browser, in the three forms of 0.6. */
#pragma once

#include "base/reader.h"
#include "base/writer.h"

enum { DDNET_INFO_CLIENTS_MAX = 128, DDNET_INFO_PASSWORD = 1 };

enum ddnet_info_form { DDNET_INFO_VANILLA, DDNET_INFO_LEGACY, DDNET_INFO_EXTENDED };

/* Texts are as the server sent them, cut to fit. They need not be UTF-8. */
struct ddnet_info_client {
    char name[16];
    char clan[12];
    int32_t country;
    int32_t score; /* A race time is negated, and -9999 stands for none. */
    bool is_player;
};

struct ddnet_info {
    char version[64];
    char name[256];
    char map[128];
    int32_t map_crc; /* These two are only in the extended form. */
    int32_t map_size;
    char game_type[32];
    int32_t flags;
    int32_t player_count;
    int32_t max_players;
    int32_t client_count;
    int32_t max_clients;
    size_t listed; /* Of `clients`. Below client_count while datagrams are missing. */
    struct ddnet_info_client clients[DDNET_INFO_CLIENTS_MAX];
};

/* One datagram of an answer. It points into the datagram. */
struct ddnet_info_part {
    enum ddnet_info_form form;
    int32_t token;
    unsigned index;     /* Its place in the answer, from 0. */
    struct reader head; /* All between the token and the clients. */
    struct reader clients;
};

bool ddnet_info_query_read(struct reader data, enum ddnet_info_form *form, uint32_t *token);
/* The extended form carries 24 bits of the token, and the others 8. */
void ddnet_info_query_write(struct writer *w, enum ddnet_info_form form, uint32_t token);

bool ddnet_info_part_read(struct ddnet_info_part *part, struct reader data);
void ddnet_info_part_write(struct writer *w, const struct ddnet_info_part *part);
/* Part 0 sets the head, and each part appends its clients. *info starts zeroed. */
bool ddnet_info_add(struct ddnet_info *info, const struct ddnet_info_part *part);
