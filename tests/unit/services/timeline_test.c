#include "support/test.h"

#include "services/picture/timeline.h"

#include <stdlib.h>
#include <string.h>

static void a_day_stays_small_and_loses_no_count(void **state)
{
    enum { SECONDS = 80000, CLIENTS = 40 };
    struct timeline *timeline = timeline_new();
    struct route_spec route = { .name = "main" };
    json_int_t offered = 0;
    json_t *json;
    json_t *client;
    json_t *row;
    size_t i;
    size_t j;
    char *text;

    (void)state;
    for (uint64_t second = 0; second < SECONDS; second++) {
        struct tap_report report = { .route = &route, .route_id = 1, .len = 1201 };

        report.client.port = (uint16_t)(1 + second % CLIENTS);
        report.fate.delay_ns = 12345678 + second;
        for (report.direction = UP; report.direction <= DOWN; report.direction++)
            timeline_add(timeline, &report, second * NS_PER_S);
    }
    json = timeline_json(timeline);
    json_array_foreach (json_object_get(json, "clients"), i, client)
        json_array_foreach (json_object_get(client, "down"), j, row)
            offered += json_integer_value(json_array_get(row, 1));
    assert_int_equal(offered, SECONDS);
    text = json_dumps(json, JSON_COMPACT | JSON_REAL_PRECISION(6));
    assert_in_range(strlen(text), 1, 900000);
    free(text);
    json_decref(json);
    timeline_free(timeline);
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(a_day_stays_small_and_loses_no_count) };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
