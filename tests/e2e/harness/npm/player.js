// One DDNet player on npm's `teeworlds`, for teeworlds.py: calls come in on stdin and events go
// out on stdout, each as a line of JSON.
"use strict";

const dgram = require("node:dgram");
const readline = require("node:readline");
const { Client } = require("teeworlds");

/** @type {{host: string, port: number, name: string, source: string, options: object}} */
const settings = JSON.parse(process.argv[2]);
const client = new Client(settings.host, settings.port, settings.name, settings.options);

/**
 * @param {string} event
 * @param {object} [fields]
 * @returns {void}
 */
function report(event, fields) {
  console.log(JSON.stringify({ event, ...fields }));
}

/** @type {{own?: number, names: object, latencies: object}} Who is in the game, by id. */
let players = { names: {}, latencies: {} };

/** @returns {void} */
function notePlayers() {
  const { OwnID: own, AllObjClientInfo, AllObjPlayerInfo } = client.SnapshotUnpacker;
  // The package empties its snapshot whenever it has to ask for a whole one again.
  if (own === undefined) {
    return;
  }
  players = {
    own,
    names: Object.fromEntries(AllObjClientInfo.map((info) => [info.id, info.name])),
    latencies: Object.fromEntries(AllObjPlayerInfo.map((info) => [info.client_id, info.latency])),
  };
}

/**
 * @param {string} line A path from the client to a method, such as "game.Say", then arguments.
 * @returns {void}
 */
function call(line) {
  const [path, ...values] = JSON.parse(line);
  if (path === "players") {
    report("players", players);
    return;
  }
  const steps = path.split(".");
  const method = steps.pop();
  steps.reduce((object, step) => object[step], client)[method](...values);
}

/**
 * The package answers every CONNECTACCEPT, of which a server that is half a second late sends two.
 * The second ACCEPT makes the server start afresh, and the join hangs. A real client answers once.
 *
 * @returns {void}
 */
function ignoreRepeatedOffers() {
  const [CONTROL, CONNECTACCEPT] = [0x10, 2];
  const [receive] = client.socket.listeners("message");
  let offered = false;

  client.socket.removeListener("message", receive).on("message", (data, sender) => {
    const isOffer = data[0] === CONTROL && data[3] === CONNECTACCEPT;

    if (!isOffer || !offered) {
      receive(data, sender);
    }
    offered ||= isOffer;
  });
}

client.on("snapshot", notePlayers);
client.on("connected", () => report("connected"));
client.on("disconnect", (reason) => report("disconnect", { reason }));
client.on("message", (chat) => {
  report("chat", { team: chat.team, id: chat.client_id, text: chat.message });
});
client.on("motd", (text) => report("motd", { text }));
client.on("broadcast", (text) => report("broadcast", { text }));
client.on("map_change", ({ map_name: name }) => report("map", { name }));
client.rcon.on("rcon_line", (text) => report("rcon", { text }));
client.rcon.on("rcon_auth_status", ({ AuthLevel }) => report("auth", { in: AuthLevel > 0 }));
client.rcon.on("rcon_cmd_add", (command) => report("rcon_command", command));

// The package has no setting for the source address, so its socket is replaced.
client.socket.close();
client.socket = dgram.createSocket("udp4");
client.socket.bind(0, settings.source, () => {
  report("bound", client.socket.address());
  client.connect();
  ignoreRepeatedOffers();
  readline.createInterface({ input: process.stdin }).on("line", call).on("close", process.exit);
});
