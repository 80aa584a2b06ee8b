/* What instances tell each other around a command, so that it minds and counts all players. */
#pragma once

#include "model/command.h"

/* The players whom a command would reach, or did. Zeroed for none. */
struct sighting {
    size_t count; /* Without those of a higher level. */
    struct name_list names;
    size_t spared; /* Those of a higher level than the command's. */
    /* Of one of the spared: one who vetoes, if any does. */
    enum level level;
    char name[PLAYER_NAME_MAX + 1];
    char route[ROUTE_NAME_MAX + 1];
    bool vetoes; /* Their login counts beyond their own route, or the command comes from there. */
};

enum notice_kind {
    NOTICE_HERE, /* The sender takes questions. Every other kind but the next says so too. */
    NOTICE_GONE,
    NOTICE_QUESTION, /* Who is at `target`, as seen from `level`? */
    NOTICE_ANSWER,   /* To that, or to a kick or move that carried a question. */
    NOTICE_KINDS,
};

struct notice {
    enum notice_kind kind;
    uint64_t run; /* The sender's, on a notice that has arrived. */
    uint64_t question;
    struct selector target;
    enum level level;
    struct sighting sighting;
    char failure[REASON_MAX + 1]; /* Why a kick or move reached nobody who was there. */
};

/* Below 2^53, so that JSON carries it. */
#define QUESTION_MAX ((INT64_C(1) << 53) - 1)
