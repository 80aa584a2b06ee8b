#include "base/log.h"
#include "control/routes.h"
#include "support/test.h"

static void every_queued_command_is_carried_out(void **state)
{
    struct error err;
    struct control *control = control_new(config_new(MODE_RELAY), NULL, &err);
    struct relay_request request = { .command = { COMMAND_BAN, { .has_range = true } } };
    uint32_t queued = 0;

    assert_non_null(control);
    for (;; queued++) {
        struct ip ip = ip_from_v4(0x0a000000 + queued);

        request.command.target.range = span_of_ip(&ip);
        if (!queue_push(relay_requests(control_relay(control)), &request))
            break;
    }
    control_stop(control);
    assert_true(queued >= 1024);
    assert_int_equal(sanctions_count(store_sanctions(control_store(control)), SANCTION_BAN),
                     queued);
    control_free(control);
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(every_queued_command_is_carried_out) };

    log_set_level(LOG_WARN);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
