#include "netem/preset.h"

#include "base/parse.h"

/*
 * People pin seeded runs to these, so the numbers must never change. Radio links resend below IP
 * and in order, so their jitter holds packets back without reordering them.
 */
const struct preset presets[PRESETS] = {
    { "lan", "delay=250us,jitter=100us,order=keep" },
    { "wifi", "delay=3ms,jitter=2ms,dist=pareto,order=keep,loss=0.2%" },
    { "bad-wifi", "delay=25ms,jitter=25ms,dist=pareto,order=keep,loss=5%,burst=3,rate=5mbit" },
    { "dsl", "delay=15ms,jitter=2ms,dist=normal,order=keep,loss=0.1%,rate=8mbit" },
    { "4g", "delay=30ms,jitter=8ms,dist=pareto,order=keep,loss=0.5%,burst=2,rate=20mbit" },
    { "3g", "delay=100ms,jitter=30ms,dist=pareto,order=keep,loss=2%,burst=3,rate=1mbit" },
    { "satellite", "delay=300ms,jitter=15ms,dist=normal,order=keep,loss=1%,burst=2,rate=10mbit" },
    { "transatlantic", "delay=45ms,jitter=1ms,dist=normal,order=keep,loss=0.1%" },
};

const struct preset *preset_find(const char *name, struct error *err)
{
    const char *names[PRESETS];
    size_t index;

    for (size_t i = 0; i < PRESETS; i++)
        names[i] = presets[i].name;
    return parse_choice(name, names, PRESETS, &index, err) ? &presets[index] : NULL;
}
