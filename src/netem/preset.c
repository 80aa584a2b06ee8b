#include "netem/preset.h"

/*
 * People pin seeded runs to these, so the numbers must never change. Radio links resend below IP
 * and in order, so their jitter holds packets back without reordering them.
 */
const struct preset presets[PRESETS] = {
    { "lan", "delay=250us,jitter=100us,order=keep", "a switched, wired network" },
    { "wifi", "delay=3ms,jitter=2ms,dist=pareto,order=keep,loss=0.2%",
      "good Wi-Fi: quick, with a rare hiccup" },
    { "bad-wifi", "delay=25ms,jitter=25ms,dist=pareto,order=keep,loss=5%,burst=3,rate=5mbit",
      "crowded Wi-Fi: stalls and runs of loss" },
    { "dsl", "delay=15ms,jitter=2ms,dist=normal,order=keep,loss=0.1%,rate=8mbit",
      "a home line: steady, but narrow" },
    { "4g", "delay=30ms,jitter=8ms,dist=pareto,order=keep,loss=0.5%,burst=2,rate=20mbit",
      "a phone with fair reception" },
    { "3g", "delay=100ms,jitter=30ms,dist=pareto,order=keep,loss=2%,burst=3,rate=1mbit",
      "a phone on an old network" },
    { "satellite", "delay=300ms,jitter=15ms,dist=normal,order=keep,loss=1%,burst=2,rate=10mbit",
      "by way of a geostationary orbit" },
    { "transatlantic", "delay=45ms,jitter=1ms,dist=normal,order=keep,loss=0.1%",
      "fibre between Europe and North America" },
};
