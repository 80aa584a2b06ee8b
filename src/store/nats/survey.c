#include "store/nats/survey.h"

#include "base/clock.h"
#include "base/text.h"
#include "store/nats/translate.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define GROW_EVERY_NS (10 * NS_PER_S)
#define INFO "INFO"
#define UPDATE "UPDATE"

static struct subject topic_of(const struct survey *survey, const char *prefix, const char *verb)
{
    struct subject topic;

    snprintf(topic.text, sizeof topic.text, "%s%s.KV_%s", prefix, verb, survey->bucket);
    return topic;
}

static natsStatus request(const struct survey *survey, const char *verb, const char *body)
{
    return natsConnection_PublishRequestString(
        survey->nats, topic_of(survey, "$JS.API.STREAM.", verb).text,
        topic_of(survey, survey->reply_prefix, verb).text, body);
}

natsStatus survey_ask(struct survey *survey)
{
    return request(survey, INFO, "");
}

static void warn_of_replicas(struct survey *survey, const char *cause)
{
    struct error why;

    if (survey->warned)
        return;
    survey->warned = true;
    error_set(&why, "%s has %d of the %d replicas that it needs to outlast a node: %s",
              survey->bucket, survey->replicas, NATS_REPLICAS, cause);
    bus_report(survey->bus, BUS_TROUBLE, &why);
}

/* The config goes back as JSON, since libnats would drop the settings that it does not know. */
static void grow(struct survey *survey, json_t *config)
{
    uint64_t now_ns = clock_now_ns();
    char *body;

    if (now_ns < survey->grow_ns)
        return;
    survey->grow_ns = now_ns + GROW_EVERY_NS;
    if (survey->asked_to_grow)
        warn_of_replicas(survey, "no answer (may this user update streams?)");
    json_object_set_new(config, "num_replicas", json_integer(NATS_REPLICAS));
    body = json_dumps(config, JSON_COMPACT);
    survey->asked_to_grow = body && request(survey, UPDATE, body) == NATS_OK;
    free(body);
}

static void read_update(struct survey *survey, const json_t *answer)
{
    const json_t *refusal = json_object_get(answer, "error");
    const char *why = json_string_value(json_object_get(refusal, "description"));

    survey->asked_to_grow = false;
    /* A lone leaf node names a cluster too. */
    if (json_integer_value(json_object_get(refusal, "err_code")) == JSStreamReplicasNotSupportedErr)
        survey->grow_ns = UINT64_MAX;
    else if (why)
        warn_of_replicas(survey, why);
}

static uint64_t count_of(const json_t *object, const char *name)
{
    return (uint64_t)json_integer_value(json_object_get(object, name));
}

static void read_info(struct survey *survey, const json_t *answer)
{
    const json_t *state = json_object_get(answer, "state");
    const json_t *cluster = json_object_get(answer, "cluster");
    const char *leader = json_string_value(json_object_get(cluster, "leader"));
    json_t *config = json_object_get(answer, "config");
    struct bucket_extent before = survey->extent;
    struct bucket_extent now = { count_of(state, "first_seq"), count_of(state, "last_seq"),
                                 count_of(state, "messages") };

    /* The watch finds out about a bucket that is gone or out of reach. */
    if (!state || !config)
        return;
    survey->extent = now;
    survey->shrank |= now.last - now.entries != before.last - before.entries;
    survey->emptied |= now.entries < before.entries && now.first > before.last;
    if (leader) {
        survey->emptied |=
            survey->leader[0] && strncmp(leader, survey->leader, sizeof survey->leader - 1) != 0;
        text_copy(survey->leader, sizeof survey->leader, leader);
    }
    survey->replicas = (int)count_of(config, "num_replicas");
    if (survey->replicas < NATS_REPLICAS && json_string_length(json_object_get(cluster, "name")))
        grow(survey, config);
}

bool survey_read(struct survey *survey, const char *topic, const json_t *answer)
{
    if (strcmp(topic, topic_of(survey, "", INFO).text) == 0)
        read_info(survey, answer);
    else if (strcmp(topic, topic_of(survey, "", UPDATE).text) == 0)
        read_update(survey, answer);
    else
        return false;
    return true;
}
