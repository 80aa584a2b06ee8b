#include "support/links.h"
#include "support/test.h"

static void assert_means(const char *text, const char *ours)
{
    struct link_spec *spec = test_link_spec(text, NULL);

    assert_string_equal(link_spec_text(spec), ours);
    link_spec_unref(spec);
}

static void assert_refused(const char *text, const char *part)
{
    struct link_spec *spec;
    struct error err;

    if (link_spec_parse(text, NULL, &spec, &err))
        fail_msg("%s was accepted", text);
    assert_contains(err.text, part);
}

static void words_become_keys(void **state)
{
    assert_means("delay 100ms 10ms distribution normal loss 1% duplicate 2% rate 1mbit",
                 "delay=100ms,jitter=10ms,dist=normal,loss=1%,dup=2%,rate=1mbit");
    assert_means("limit 50 latency 1s 0ms 0% reorder 25% gap 1 corrupt 0.1% drop random 3",
                 "delay=1s,jitter=0ms,loss=3%,reorder=25%,corrupt=0.1%,limit=50");
    assert_means("d 5ms 1ms dist pareto dup 1 lo 2",
                 "delay=5ms,jitter=1ms,dist=pareto,loss=2%,dup=1%");
    assert_means("delay 1ms delay 2ms", "delay=2ms");
    assert_means("rate 1mbit 28", "rate=1mbit,overhead=28");
    assert_means("loss 0%", "");
}

static void units_are_those_of_tc(void **state)
{
    assert_means("delay 100 10msec", "delay=100us,jitter=10ms");
    assert_means("delay 1.5secs 20usec", "delay=1500ms,jitter=20us");
    assert_means("loss 0.5", "loss=0.5%");
    assert_means("rate 1kbps", "rate=8kbit");
    assert_means("rate 2Mbps", "rate=16mbit");
    assert_means("rate 1kibit", "rate=1.024kbit");
    assert_means("rate 1KiBps", "rate=8.192kbit");
    assert_means("rate 9600", "rate=9.6kbit");
}

static void a_whole_command_or_listing_is_taken(void **state)
{
    assert_means("tc qdisc add dev eth0 root netem delay 100ms", "delay=100ms");
    assert_means("sudo tc qdisc change dev lo parent 1:3 handle 30: netem \\\r\n loss 1%\n",
                 "loss=1%");
    assert_means("netem delay 1ms", "delay=1ms");
    assert_means("qdisc netem 8001: dev lo root refcnt 2 limit 1000 delay 100ms  10ms rate 1Mbit "
                 "packetoverhead 20",
                 "delay=100ms,jitter=10ms,rate=1mbit,overhead=20,limit=1000");
    assert_refused("tc qdisc del dev eth0 root netem", "sets up no netem");
    assert_refused("tc qdisc add dev eth0 root tbf rate 1mbit", "sets up no netem");
}

static void keys_may_stand_beside_words(void **state)
{
    assert_means("delay 50ms 5ms, order=keep", "delay=50ms,jitter=5ms,order=keep");
    assert_refused("delay 50ms,delay=1ms", "delay is given twice");
}

static void a_chain_of_two_states_is_a_burst(void **state)
{
    assert_means("loss gemodel 5% 20%", "loss=20%,burst=5");
    assert_means("loss gemodel 5% 20% 100% 0%", "loss=20%,burst=5");
    assert_means("loss state 5 20", "loss=20%,burst=5");
    assert_means("loss gemodel 3%", "loss=3%");
}

static void what_has_no_equal_is_refused_with_the_nearest_spec(void **state)
{
    assert_refused(
        "delay 100ms 10ms 25% loss 1%",
        "a correlation has no equal here (the nearest spec is delay=100ms,jitter=10ms,loss=1%)");
    assert_refused("loss 1% 25%", "nearest spec is loss=1%)");
    assert_refused("delay 9ms 1ms distribution paretonormal",
                   "is delay=9ms,jitter=1ms,dist=pareto)");
    assert_refused("delay 9ms reorder 100% gap 5", "is delay=9ms,reorder=20%)");
    assert_refused("loss gemodel 5% 20% 50% 0%", "is loss=10%,burst=5)");
    assert_refused("loss gemodel 5% 0%", "runs this long");
    assert_refused("loss 1% ecn", "ecn has no equal");
    assert_refused("rate 1mbit 20 48 5", "a cell size has no equal");
    assert_refused("rate 1mbit -14", "a negative overhead has no equal");
    assert_refused("slot 1ms 5ms packets 4 loss 1",
                   "a slot has no equal here (the nearest spec is loss=1%)");
    assert_refused("loss 1 seed 7", "--netem-seed");
}

static void mistakes_are_refused_by_name(void **state)
{
    assert_refused("delay 1m", "delay \"1m\" has an unknown unit");
    assert_refused("delay 1ms jitter 5ms", "\"jitter\" is not a word of tc's netem");
    assert_refused("delay 1ms loss", "loss has no value");
    assert_refused("loss 101", "loss \"101\" is more than 100%");
    assert_refused("reorder 5%", "needs a delay");
}

static void assert_warning(const char *text, const char *part)
{
    struct link_spec *spec = test_link_spec(text, NULL);

    if (part)
        assert_contains(link_spec_warning(spec), part);
    else
        assert_null(link_spec_warning(spec));
    link_spec_unref(spec);
}

static void bare_numbers_that_mislead_keep_their_meaning_and_warn(void **state)
{
    assert_means("loss=0.5,after=3", "loss=50%,after=3ms");
    assert_warning("loss=0.5,after=3", "loss=0.5 is 50% (write 50% or 0.5%); after=3 is 3 ms");
    assert_warning("dup=1", "dup=1 is 100%");
    assert_warning("delay 100", "100 is 100 microseconds");
    assert_warning("delay=50,loss=0.02,dup=50%,after=3s", NULL);
    assert_warning("delay 100ms loss 0.5", NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(words_become_keys),
        cmocka_unit_test(units_are_those_of_tc),
        cmocka_unit_test(a_whole_command_or_listing_is_taken),
        cmocka_unit_test(keys_may_stand_beside_words),
        cmocka_unit_test(a_chain_of_two_states_is_a_burst),
        cmocka_unit_test(what_has_no_equal_is_refused_with_the_nearest_spec),
        cmocka_unit_test(mistakes_are_refused_by_name),
        cmocka_unit_test(bare_numbers_that_mislead_keep_their_meaning_and_warn),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
