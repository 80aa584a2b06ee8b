#include "support/test.h"

#include "base/random.h"
#include "support/screens.h"

#include <string.h>

#define ONES "\xff\xff\xff\xff"
#define SAMPLE(trial, text, len, lane)                                                             \
    {                                                                                              \
        trial, text, sizeof(text) - 1, len, lane                                                   \
    }

enum { LONGEST = 1401, SIXUP = TRIAL_COOKIES | TRIAL_EXTRAS };

static const struct sample {
    unsigned trial;
    const char *text;
    size_t text_len;
    size_t padded_len;
    enum screen_lane lane;
} samples[] = {
    SAMPLE(TRIAL_COOKIES, "\x10\0\0\x01TKEN" ONES, 0, LANE_ANSWER),
    SAMPLE(TRIAL_COOKIES | TRIAL_AUTO, "\x10\0\0\x01TKEN" ONES, 0, LANE_ANSWER),
    SAMPLE(0, "\x10\0\0\x01TKEN" ONES, 0, LANE_FREE),
    SAMPLE(TRIAL_BANNED, "\x10\0\0\x01TKEN" ONES, 0, LANE_REFUSAL),
    SAMPLE(0, "\x10\0\0\x01", 0, LANE_REFUSAL),
    SAMPLE(TRIAL_COOKIES, "\x10\0\0\x03" ONES, 0, LANE_JUNK),
    SAMPLE(TRIAL_COOKIES | TRIAL_KNOWS, "\x10\0\0\x03" ONES, 0, LANE_OPENING),
    SAMPLE(TRIAL_COOKIES | TRIAL_KNOWS, "\0\0\x01\x40\x01\x01\x1d" ONES, 0, LANE_OPENING),
    SAMPLE(TRIAL_COOKIES, "\x80\0\x01zipped", 0, LANE_DOUBT),
    SAMPLE(SIXUP, "\x04\0\0" ONES "\x05wxyz", 520, LANE_ANSWER),
    SAMPLE(SIXUP, "\x04\0\0" ONES "\x05wxyz", 511, LANE_JUNK),
    SAMPLE(SIXUP, "\x04\0\0" ONES "\x05wxyz", LONGEST, LANE_JUNK),
    SAMPLE(SIXUP, "\x04\0\0" ONES "\x01wxyz", 520, LANE_JUNK),
    SAMPLE(SIXUP | TRIAL_KNOWS, "\x04\0\0" ONES "\x01wxyz", 520, LANE_OPENING),
    SAMPLE(SIXUP, "\x21wxyzwxyz" ONES "gie3\0", 0, LANE_QUERY),
    SAMPLE(0, "xe\0\0\0\0" ONES "gie3\0", 0, LANE_QUERY),
    SAMPLE(0, "\xff\xff" ONES ONES "chalsecret:tw0.6/ipv4\0token\0", 0, LANE_DOUBT),
    SAMPLE(TRIAL_LISTED, "\xff\xff" ONES ONES "chalsecret:tw0.6/ipv4\0token\0", 0, LANE_JUNK),
    SAMPLE(TRIAL_LISTED, "\x21wxyz" ONES ONES "chalsecret:tw0.7/ipv4\0token\0", 0, LANE_JUNK),
    SAMPLE(0, "garbage", 0, LANE_JUNK),
    SAMPLE(TRIAL_AUTO, "garbage", 0, LANE_FREE),
    SAMPLE(TRIAL_IDTECH3, "short", 0, LANE_JUNK),
    SAMPLE(TRIAL_IDTECH3, "sequenced", 0, LANE_DOUBT),
    SAMPLE(TRIAL_IDTECH3, ONES "GetInfo x", 0, LANE_QUERY),
    SAMPLE(TRIAL_IDTECH3 | TRIAL_BANNED | TRIAL_LISTED, ONES "getstatus", 0, LANE_FREE),
    SAMPLE(TRIAL_IDTECH3, ONES "getchallenge\n", 0, LANE_FREE),
    SAMPLE(TRIAL_IDTECH3, ONES "getchallenges", 0, LANE_JUNK),
    SAMPLE(TRIAL_IDTECH3 | TRIAL_DENIED, ONES "connect x", 0, LANE_REFUSAL),
    SAMPLE(TRIAL_IDTECH3, ONES "cookie 0123abcd", 0, LANE_FREE),
    SAMPLE(TRIAL_IDTECH3, ONES "rcon x", 0, LANE_JUNK),
    SAMPLE(TRIAL_IDTECH3 | TRIAL_EXTRAS, ONES "rcon x", 0, LANE_FREE),
    SAMPLE(TRIAL_IDTECH3 | TRIAL_EXTRAS, ONES "PB_x", 0, LANE_DOUBT),
};

static size_t write_sample(const struct sample *sample, uint8_t data[LONGEST])
{
    memset(data, 0, LONGEST);
    memcpy(data, sample->text, sample->text_len);
    return MAX(sample->text_len, sample->padded_len);
}

static void each_kind_takes_its_lane(void **state)
{
    uint8_t data[LONGEST];

    for (size_t i = 0; i < ARRAY_LEN(samples); i++) {
        size_t len = write_sample(&samples[i], data);
        uint32_t lane = SCREEN_LANE(screens_compare(samples[i].trial, data, len));

        if (lane != samples[i].lane)
            fail_msg("sample %zu takes lane %u", i, lane);
    }
}

static void the_screens_agree_with_the_engine_on_damaged_datagrams(void **state)
{
    uint64_t random = 1;
    uint8_t data[LONGEST];

    for (int round = 0; round < 600; round++) {
        const struct sample *sample = &samples[random_next(&random) % ARRAY_LEN(samples)];
        size_t len = write_sample(sample, data);
        unsigned others = (unsigned)(random_next(&random) % TRIALS);
        uint64_t choice = random_next(&random);

        if (choice % 4 == 0)
            len = random_next(&random) % len;
        if (choice % 4 == 1)
            data[random_next(&random) % MIN(len, 20)] ^= (uint8_t)(1 << random_next(&random) % 8);
        /* Most senders are in good standing, and the game stays the sample's. */
        others &= choice & 4 ? ~0u : ~(unsigned)(TRIAL_BANNED | TRIAL_DENIED);
        screens_compare(sample->trial ^ (others & ~(unsigned)TRIAL_IDTECH3), data, len);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_kind_takes_its_lane),
        cmocka_unit_test(the_screens_agree_with_the_engine_on_damaged_datagrams),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
