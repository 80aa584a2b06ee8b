#include "support/links.h"
#include "support/test.h"

#include "netem/preset.h"

#include <stdio.h>
#include <string.h>

static void assert_written_as(const char *text, const char *written)
{
    struct link_spec *spec = test_link_spec(text, "5\n");
    struct link_spec *again = test_link_spec(link_spec_text(spec), "5\n");

    assert_string_equal(link_spec_text(spec), written);
    assert_true(link_spec_equal(spec, again));
    link_spec_unref(spec);
    link_spec_unref(again);
}

static bool mean_the_same(const char *a, const char *b)
{
    struct link_spec *left = test_link_spec(a, "5\n");
    struct link_spec *right = test_link_spec(b, "5\n");
    bool equal = link_spec_equal(left, right);

    link_spec_unref(left);
    link_spec_unref(right);
    return equal;
}

static void assert_refused(const char *text, const char *part)
{
    struct link_spec_files files = test_trace_files("5\n");
    struct link_spec *spec;
    struct error err;

    if (link_spec_parse(text, &files, &spec, &err))
        fail_msg("%s was accepted", text);
    assert_null(spec);
    assert_contains(err.text, part);
}

static void every_key_reaches_its_number(void **state)
{
    struct link_spec *spec = test_link_spec(
        "loss=2%,delay=50ms,jitter=2500us,dup=0.01,reorder=3%,corrupt=0.5%,rate=256kbit,limit=7,"
        "burst=2.5,dist=pareto,order=keep,mtu=1200,drop=9+3-4,after=3s",
        NULL);
    const struct link_params *params = link_spec_params(spec);

    assert_int_equal(params->loss, CHANCE_CERTAIN / 50);
    assert_int_equal(params->delay_ns, 50 * NS_PER_MS);
    assert_int_equal(params->jitter_ns, 2500 * NS_PER_US);
    assert_int_equal(params->dup, CHANCE_CERTAIN / 100);
    assert_int_equal(params->reorder, 3 * CHANCE_CERTAIN / 100);
    assert_int_equal(params->corrupt, CHANCE_CERTAIN / 200);
    assert_int_equal(params->rate_bps, 256000);
    assert_int_equal(params->limit, 7);
    assert_int_equal(params->burst, 2500);
    assert_int_equal(params->dist, DIST_PARETO);
    assert_true(params->keep_order);
    assert_int_equal(params->mtu, 1200);
    assert_int_equal(params->drop_count, 2);
    assert_int_equal(params->after_ns, 3 * NS_PER_S);
    link_spec_unref(spec);
}

static void specs_are_written_back_in_one_form(void **state)
{
    assert_written_as("count=2,size=5 - 9,match=4: 0x0AfF,dup=1",
                      "dup=100%,match=4:0aff,size=5-9,count=2");
    assert_written_as(" LOSS = 2 % ,\tDelay= 50 MS ,\r\n", "delay=50ms,loss=2%");
    assert_written_as("delay=50", "delay=50ms");
    assert_written_as("delay=1000,jitter=0.25", "delay=1s,jitter=250us");
    assert_written_as("delay=2500us", "delay=2.5ms");
    assert_written_as("loss=0.02,dup=1,corrupt=.000001", "loss=2%,dup=100%,corrupt=0.0001%");
    assert_written_as("rate=1MBit", "rate=1mbit");
    assert_written_as("rate=1500", "rate=1.5kbit");
    assert_written_as("rate=2 gbit/s", "rate=2gbit");
    assert_written_as("drop=7 + 3+3+20-25+22-30", "drop=3+7+20-30");
    assert_written_as("loss=1%,Preset=4G", "preset=4g,loss=1%");
    assert_written_as("preset=3g,rate=OFF,burst=off", "preset=3g,burst=off,rate=off");
    assert_written_as("trace= My Traces/LTE.down", "trace=My Traces/LTE.down");
}

static void a_spec_that_asks_for_nothing_is_null(void **state)
{
    const char *const texts[] = {
        "",        " ",        "off",       " OFF ",         ",", "loss=0,delay=0",
        "limit=5", "after=1s", "reorder=0", "loss=0,burst=3"
    };

    for (size_t i = 0; i < ARRAY_LEN(texts); i++)
        assert_null(test_link_spec(texts[i], NULL));
    assert_string_equal(link_spec_text(NULL), "");
}

static void mistakes_are_refused_by_name(void **state)
{
    assert_refused("dealy=5", "key \"dealy\" is not known (use preset, delay,");
    assert_refused("loss=1,match=05", "match \"05\" is not OFFSET:HEX");
    assert_refused("loss=1,match=0:5", "is not bytes in hex");
    assert_refused("loss=1,match=0:zz", "is not bytes in hex");
    assert_refused("loss=1,match=70000:05", "match offset");
    assert_refused("loss=1,size=9-5", "runs backwards");
    assert_refused("loss=1,size=9-", "size is not MIN-MAX");
    assert_refused("loss=1,count=0", "count \"0\"");
    assert_refused("delay=5,count=1", "count chooses datagrams for loss");
    assert_refused("wifi", "use preset=wifi");
    assert_refused("=5", "key \"\" is not known");
    assert_refused("delay", "\"delay\" has no value (as in delay=50ms)");
    assert_refused("loss= ", "\"loss\" has no value");
    assert_refused("delay=5x", "delay \"5x\" has an unknown unit");
    assert_refused("delay=-5", "delay \"-5\" is not a number");
    assert_refused("delay=2h", "delay \"2h\" is too long");
    assert_refused("delay=5ms loss=2%", "put a comma between them");
    assert_refused("loss=1%,LOSS=2%", "loss is given twice, as \"1%\" and \"2%\"");
    assert_refused("loss=5", "loss \"5\" is ambiguous (write 5% or the fraction 0.05)");
    assert_refused("dup=101%", "dup \"101%\" is more than certain");
    assert_refused("dup=101", "dup \"101\" is more than certain");
    assert_refused("loss=nan", "loss \"nan\" is not a number");
    assert_refused("rate=1mbps", "rate \"1mbps\" has an unknown unit");
    assert_refused("rate=0", "rate \"0\" is out of range");
    assert_refused("limit=0", "limit \"0\" is not a whole number from 1");
    assert_refused("mtu=70000", "mtu \"70000\"");
    assert_refused("loss=1%,burst=0.5", "burst \"0.5\" is not a mean run length");
    assert_refused("jitter=1,dist=gauss", "dist \"gauss\" is not known (use uniform, normal or");
    assert_refused("order=yes", "order \"yes\" is not known");
    assert_refused("preset=5g", "preset \"5g\" is not known (use lan, wifi,");
    assert_refused("drop=0", "drop \"0\" is not a packet number");
    assert_refused("drop=3+", "drop \"\" is not a packet number");
    assert_refused("drop=9-3", "drop \"9-3\" runs backwards");
}

static void keys_that_cannot_work_together_are_refused(void **state)
{
    assert_refused("reorder=5%", "reorder \"5%\" needs a delay");
    assert_refused("reorder=5%,delay=0,jitter=5", "needs a delay");
    assert_refused("burst=3", "burst \"3\" needs a loss");
    assert_refused("delay=5,dist=normal", "dist \"normal\" needs jitter");
    assert_refused("loss=80%,burst=2", "too short for loss \"80%\" (use 4 or more)");
    assert_refused("delay=5,overhead=28", "overhead \"28\" needs a rate or a trace");
    assert_refused("rate=1mbit,trace=t", "both set the capacity");
}

static void input_past_a_limit_is_refused(void **state)
{
    char text[LINK_SPEC_MAX_LEN + 2] = "drop=1";

    for (int i = 1; i <= DROP_RANGES_MAX; i++)
        snprintf(text + strlen(text), 16, "+%d", 2 * i);
    assert_refused(text, "drop lists more than 100 packets");
    memset(text, ' ', LINK_SPEC_MAX_LEN + 1);
    assert_refused(text, "longer than 4096 bytes");
}

static void a_file_needs_a_way_to_read_it(void **state)
{
    struct link_spec_files missing = test_trace_files(NULL);
    struct link_spec *spec;
    struct error err;

    assert_false(link_spec_parse("trace=lte.down", NULL, &spec, &err));
    assert_contains(err.text, "trace \"lte.down\" names a file");
    assert_false(link_spec_parse("drop=1,trace=lte.down", &missing, &spec, &err));
    assert_contains(err.text, "cannot read \"lte.down\"");
}

static void each_preset_is_its_printed_spec(void **state)
{
    for (size_t i = 0; i < PRESETS; i++) {
        char text[64];

        snprintf(text, sizeof text, "preset=%s", presets[i].name);
        assert_true(mean_the_same(text, presets[i].spec));
        assert_false(mean_the_same(text, ""));
    }
}

static void other_keys_override_a_preset(void **state)
{
    const char *lossy = "delay=45ms,jitter=1ms,dist=normal,order=keep,loss=9%";

    assert_true(mean_the_same("preset=transatlantic,loss=9%", lossy));
    assert_true(mean_the_same("loss=9%,preset=transatlantic", lossy));
    assert_true(mean_the_same("preset=3g,jitter=0,loss=0,rate=off", "delay=100ms"));
    assert_true(mean_the_same("preset=3g,jitter=0,loss=0,trace=t", "delay=100ms,trace=t"));
    /* Its runs of three cannot add up to this much, so the typed key wins. */
    assert_true(mean_the_same("preset=3g,loss=90%", "preset=3g,loss=90%,burst=off"));
}

static void any_key_tells_two_specs_apart(void **state)
{
    const char *const keys[] = { "delay=1",    "jitter=1",   "dist=normal", "order=any",
                                 "loss=1%",    "burst=9",    "drop=1",      "dup=1%",
                                 "reorder=1%", "corrupt=1%", "rate=1",      "trace=t",
                                 "limit=1",    "mtu=1",      "after=1",     "overhead=1" };

    for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
        char text[64];

        snprintf(text, sizeof text, "preset=3g,%s", keys[i]);
        assert_false(mean_the_same(text, "preset=3g"));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_key_reaches_its_number),
        cmocka_unit_test(specs_are_written_back_in_one_form),
        cmocka_unit_test(a_spec_that_asks_for_nothing_is_null),
        cmocka_unit_test(mistakes_are_refused_by_name),
        cmocka_unit_test(keys_that_cannot_work_together_are_refused),
        cmocka_unit_test(input_past_a_limit_is_refused),
        cmocka_unit_test(a_file_needs_a_way_to_read_it),
        cmocka_unit_test(each_preset_is_its_printed_spec),
        cmocka_unit_test(other_keys_override_a_preset),
        cmocka_unit_test(any_key_tells_two_specs_apart),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
