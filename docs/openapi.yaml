openapi: 3.0.3
info:
  title: midlane admin API
  version: "1"
  description: >
    Served by `midlane --admin ADDR`. Bodies are JSON objects of at most 256 KiB. An unknown field
    is refused by name, and one that is null counts as left out. `up` is from the client to the
    server. reference/admin.md is the manual.
security:
  - token: []
paths:
  /healthz:
    get:
      summary: Whether the process answers
      security: []
      responses:
        "200":
          description: It does.
          content:
            application/json:
              schema:
                type: object
                required: [status]
                properties:
                  status: {type: string, enum: [ok]}
  /metrics:
    get:
      summary: Metrics for Prometheus
      responses:
        "200":
          description: The text format, version 0.0.4.
          content:
            text/plain:
              schema: {type: string}
        default: {$ref: "#/components/responses/Error"}
  /v1/stats:
    get:
      summary: Counts, drops and added delay since the start
      description: >
        All counts only grow, but for `sessions` and `queued`. For a chart, subtract two answers and
        divide by the difference in `uptime_s`. The mean delay between them is the difference in
        `delay_ms.mean * delay_ms.count` over the difference in `delay_ms.count`.
      parameters:
        - {$ref: "#/components/parameters/RouteFilter"}
      responses:
        "200":
          description: Of one route, or of all, those that were removed included.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Stats"}
        default: {$ref: "#/components/responses/Error"}
  /v1/presets:
    get:
      summary: The links that preset=NAME stands for
      responses:
        "200":
          description: Each is for one direction.
          content:
            application/json:
              schema:
                type: array
                items: {$ref: "#/components/schemas/Preset"}
        default: {$ref: "#/components/responses/Error"}
  /v1/rules:
    get:
      summary: The config file's rules, and how often each has matched
      responses:
        "200":
          description: In the file's order.
          content:
            application/json:
              schema:
                type: array
                items: {$ref: "#/components/schemas/Rule"}
        default: {$ref: "#/components/responses/Error"}
  /v1/routes:
    get:
      summary: List the routes
      responses:
        "200":
          description: Oldest first.
          content:
            application/json:
              schema:
                type: array
                items: {$ref: "#/components/schemas/Route"}
        default: {$ref: "#/components/responses/Error"}
    post:
      summary: Start a route
      description: >
        It inherits the top-level settings, as a [[route]] does, and lasts until it is deleted or
        the process ends. `portal` and settings that name a file are refused, and `status` is
        ignored. A name or port that is taken answers 409.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Route"}
      responses:
        "201": {$ref: "#/components/responses/Route"}
        default: {$ref: "#/components/responses/Error"}
  /v1/routes/{name}:
    parameters:
      - {$ref: "#/components/parameters/RouteName"}
    get:
      summary: Show a route
      responses:
        "200": {$ref: "#/components/responses/Route"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      summary: Stop a route and end its sessions
      description: >
        A route of the config file comes back at the next reload. One whose origin is `control`,
        and that of `midlane lab` or `midlane run`, answers 409.
      responses:
        "204": {description: It is gone.}
        default: {$ref: "#/components/responses/Error"}
  /v1/routes/{name}/netem:
    parameters:
      - {$ref: "#/components/parameters/RouteName"}
    put:
      summary: Change the link of every session that has none of its own
      requestBody: {$ref: "#/components/requestBodies/LinkChange"}
      responses:
        "200": {$ref: "#/components/responses/Route"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      summary: Restore the route's configured link
      responses:
        "200": {$ref: "#/components/responses/Route"}
        default: {$ref: "#/components/responses/Error"}
  /v1/routes/{name}/drain:
    parameters:
      - {$ref: "#/components/parameters/RouteName"}
    put:
      summary: Refuse newcomers while those playing finish
      responses:
        "200": {$ref: "#/components/responses/Route"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      summary: Take newcomers again
      responses:
        "200": {$ref: "#/components/responses/Route"}
        default: {$ref: "#/components/responses/Error"}
  /v1/sessions:
    get:
      summary: List the sessions
      parameters:
        - {$ref: "#/components/parameters/RouteFilter"}
        - name: ip
          in: query
          description: Only clients at this address or in this range.
          schema: {type: string}
      responses:
        "200":
          description: Oldest first.
          content:
            application/json:
              schema:
                type: array
                items: {$ref: "#/components/schemas/Session"}
        default: {$ref: "#/components/responses/Error"}
  /v1/sessions/{id}:
    parameters:
      - {$ref: "#/components/parameters/Id"}
    get:
      summary: Show a session
      responses:
        "200": {$ref: "#/components/responses/Session"}
        default: {$ref: "#/components/responses/Error"}
  /v1/sessions/{id}/netem:
    parameters:
      - {$ref: "#/components/parameters/Id"}
    put:
      summary: Change one session's link
      requestBody: {$ref: "#/components/requestBodies/LinkChange"}
      responses:
        "200": {$ref: "#/components/responses/Session"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      summary: Give the session its route's link again
      responses:
        "200": {$ref: "#/components/responses/Session"}
        default: {$ref: "#/components/responses/Error"}
  /v1/sessions/{id}/kick:
    parameters:
      - {$ref: "#/components/parameters/Id"}
    post:
      summary: End a session, telling the player why if the game can
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                reason: {type: string, maxLength: 255}
      responses:
        "200": {$ref: "#/components/responses/Reached"}
        default: {$ref: "#/components/responses/Error"}
  /v1/sessions/{id}/move:
    parameters:
      - {$ref: "#/components/parameters/Id"}
    post:
      summary: Redirect a DDNet player to another route
      description: >
        It waits for the destination's server to answer a probe. It answers 409 for a session that
        cannot be moved or could not play there, and 502 for a destination that is silent or
        draining. A client older than DDNet 17.2 is told in chat where to connect, and there is no
        `redirect` event.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [destination]
              properties:
                destination: {type: string, description: A route's name.}
                reason: {type: string, maxLength: 255}
      responses:
        "200": {$ref: "#/components/responses/Reached"}
        default: {$ref: "#/components/responses/Error"}
  /v1/sessions/{id}/rebind:
    parameters:
      - {$ref: "#/components/parameters/Id"}
    post:
      summary: Give a session a new source port, as a client's router may
      description: It answers 409 if there is no other port or address to move to.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                address: {type: boolean, description: Another address of the source pool too.}
      responses:
        "200": {$ref: "#/components/responses/Reached"}
        default: {$ref: "#/components/responses/Error"}
  /v1/sanctions:
    get:
      summary: List the bans and mutes in force
      parameters:
        - name: route
          in: query
          description: Only those that hold on this route, global ones included.
          schema: {type: string}
        - name: kind
          in: query
          schema: {type: string, enum: [ban, mute]}
        - name: ip
          in: query
          description: Only those on exactly this address or range, or on one of its CIDRs.
          schema: {type: string}
        - name: overlaps
          in: query
          description: Only those that cover this address or range, or lie inside it.
          schema: {type: string}
        - name: search
          in: query
          description: >
            An address or a range works as `overlaps`. Any other word is looked for, in any case of
            A to Z, in the kind, ip, route, reason, by, login and names.
          schema: {type: string, maxLength: 127}
      responses:
        "200":
          description: Oldest first.
          content:
            application/json:
              schema:
                type: array
                items: {$ref: "#/components/schemas/Sanction"}
        default: {$ref: "#/components/responses/Error"}
    post:
      summary: Ban or mute
      description: It replaces an earlier one of the same kind, range and route.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                kind: {type: string, enum: [ban, mute], default: ban}
                ip: {type: string, description: "An address, a CIDR range or FIRST-LAST."}
                session: {type: integer, description: "In place of ip: this session's address."}
                route: {type: string, description: "Without it, it holds on every route."}
                reason: {type: string, maxLength: 255}
                minutes: {type: number, description: "Without a duration, or with 0, until lifted."}
                seconds: {type: number, description: In place of minutes.}
      responses:
        "201":
          description: It is in force, and stored if there is a state folder.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Sanction"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      summary: Lift the bans or mutes on exactly an address or range, all or none
      parameters:
        - name: ip
          in: query
          required: true
          description: An address, a CIDR range or FIRST-LAST.
          schema: {type: string}
        - name: kind
          in: query
          schema: {type: string, enum: [ban, mute], default: ban}
        - name: route
          in: query
          description: Only this route's own. Without it, the global ones and every route's.
          schema: {type: string}
      responses:
        "204": {description: They are lifted.}
        default: {$ref: "#/components/responses/Error"}
  /v1/bans:
    get:
      summary: Export the bans as the lines of a DDNet bans.cfg
      parameters:
        - name: route
          in: query
          description: This route's own bans. Without it, those that hold on every route.
          schema: {type: string}
      responses:
        "200":
          description: Oldest first. A last comment counts the bans on single routes, if any.
          content:
            text/plain:
              schema: {type: string}
        default: {$ref: "#/components/responses/Error"}
    post:
      summary: Import bans, all or none
      description: >
        It shortens no ban in force. A list that is too long for one body is sent in parts, cut
        anywhere: each but the last has `more`, and each but the first has `upload`. The last part's
        other fields hold for the whole list.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [text]
              properties:
                text:
                  type: string
                  description: "`ban` and `ban_range` lines, and lines with an address or a range."
                name: {type: string, description: What an error calls the list.}
                route: {type: string, description: "Without it, they hold on every route."}
                reason: {type: string, maxLength: 255, description: For lines that have none.}
                minutes: {type: number, description: "For lines that have none; 0 is until lifted."}
                seconds: {type: number, description: In place of minutes.}
                more: {type: boolean}
                upload: {type: string, description: From the answer to the part before.}
      responses:
        "200":
          description: They are in force, and stored if there is a state folder.
          content:
            application/json:
              schema:
                type: object
                required: [lines, added, lengthened, kept, sessions]
                properties:
                  lines: {type: integer, description: Those that named a ban.}
                  added: {type: integer, description: "In CIDRs, as are the next two."}
                  lengthened: {type: integer}
                  kept: {type: integer, description: "In force already, for as long or longer."}
                  sessions: {type: integer, description: Ended on this instance.}
        "202":
          description: The part is kept until the next comes or another upload begins.
          content:
            application/json:
              schema:
                type: object
                required: [upload]
                properties:
                  upload: {type: string}
        default: {$ref: "#/components/responses/Error"}
  /v1/players:
    get:
      summary: Find players by name, on every instance
      parameters:
        - name: name
          in: query
          required: true
          description: A part of the name in any case of A to Z, or a name that looks like it.
          schema: {type: string, maxLength: 127}
      responses:
        "200":
          description: Whole names first, and then by name.
          content:
            application/json:
              schema:
                type: object
                required: [players, left_out, cut_off]
                properties:
                  players:
                    type: array
                    items:
                      type: object
                      required: [name, instance, route, client, session]
                      properties:
                        name: {type: string}
                        instance: {type: string}
                        route:
                          type: string
                          nullable: true
                          description: null if its instance does not tell.
                        client: {type: string}
                        session:
                          type: integer
                          nullable: true
                          description: null on another instance.
                  left_out: {type: integer, description: Matches past the limit.}
                  cut_off:
                    type: boolean
                    description: NATS is unreachable, so other instances may have changed.
        default: {$ref: "#/components/responses/Error"}
  /v1/sanctions/{id}:
    parameters:
      - {$ref: "#/components/parameters/Id"}
    delete:
      summary: Lift a ban or mute
      responses:
        "204": {description: It is lifted.}
        default: {$ref: "#/components/responses/Error"}
  /v1/history:
    get:
      summary: List past kicks, bans, mutes, moves and lifts
      description: Of every instance on the same NATS. With `--history-days 0` the answer is 409.
      parameters:
        - name: ip
          in: query
          description: Only those that share an address with this address or range.
          schema: {type: string}
        - name: by
          in: query
          description: A login or a level; or, for an entry without a login, a part of its `by`.
          schema: {type: string}
        - name: name
          in: query
          description: A part of the name of a player who was hit.
          schema: {type: string}
        - name: limit
          in: query
          description: At most this many. Without it, all.
          schema: {type: integer, minimum: 1}
        - name: before
          in: query
          description: Only those older than the entry with this `id`; 404 if it is gone.
          schema: {type: string}
      responses:
        "200":
          description: Newest first.
          content:
            application/json:
              schema:
                type: array
                items: {$ref: "#/components/schemas/HistoryEntry"}
        default: {$ref: "#/components/responses/Error"}
  /v1/events:
    get:
      summary: Server-sent events
      description: >
        Each has an `event:` line with its name and one `data:` line with a JSON object. A comment
        comes at once and then every 15 seconds. A reader that falls 1 MiB behind is cut off.
      parameters:
        - {$ref: "#/components/parameters/RouteFilter"}
        - name: session
          in: query
          description: Adds this session's decoded messages, as `message` events.
          schema: {type: integer}
        - name: only
          in: query
          description: Comma-separated names of the messages to show.
          schema: {type: string}
        - name: hide
          in: query
          description: Comma-separated names of the messages to leave out.
          schema: {type: string}
      responses:
        "200":
          description: It has no end. The schema is that of each `data:` line.
          content:
            text/event-stream:
              schema: {$ref: "#/components/schemas/Event"}
        default: {$ref: "#/components/responses/Error"}
  /v1/reload:
    post:
      summary: Read the config file again and apply the difference
      description: >
        A bad file answers 400, and a port that is taken 409. Either leaves the old config whole.
      responses:
        "200":
          description: The routes that now run.
          content:
            application/json:
              schema:
                type: object
                required: [routes, waiting, needs_restart]
                properties:
                  waiting:
                    description: The routes that wait for the network; `routes` has those that run.
                    type: array
                    items: {type: string}
                  needs_restart:
                    description: The keys whose value in the file takes effect only at a restart.
                    type: array
                    items: {type: string}
                  routes:
                    type: array
                    items: {type: string}
        default: {$ref: "#/components/responses/Error"}
  /v1/upgrade:
    post:
      summary: Replace the program with the file now at the path that it was started from
      description: >
        The new program answers, once it serves, and closes the connection. If it is missing,
        broken or refuses, the old one goes on and answers 500. While another upgrade is under way,
        and in `midlane run` and `midlane demo`, the answer is 409.
      responses:
        "200":
          description: The new program serves.
          content:
            application/json:
              schema:
                type: object
                required: [from, to, pause_ms]
                properties:
                  from: {type: string, description: The old version.}
                  to: {type: string, description: The new version.}
                  pause_ms: {type: number, description: How long datagrams waited in the kernel.}
        default: {$ref: "#/components/responses/Error"}
components:
  securitySchemes:
    token:
      type: http
      scheme: bearer
      description: $MIDLANE_ADMIN_TOKEN, or the token in the link that midlane printed.
  parameters:
    RouteName: {name: name, in: path, required: true, schema: {type: string}}
    Id: {name: id, in: path, required: true, schema: {type: integer}}
    RouteFilter:
      name: route
      in: query
      description: Only this route. One that does not exist has no sessions, and elsewhere answers 404.
      schema: {type: string, maxLength: 63}
  requestBodies:
    LinkChange:
      required: true
      description: >
        Link specs, such as "delay=200ms,loss=2%" or "preset=4g". "" and "off" are the clean link.
        A direction that is left out stays as it is. Nothing that is queued is lost.
      content:
        application/json:
          schema:
            type: object
            properties:
              up: {type: string}
              down: {type: string}
  responses:
    Error:
      description: >
        400 for a bad value, 401 without the right token, 404 for what does not exist, 409 for a
        conflict, 500 for a failing disk, 503 for too many streams. A request that is not valid
        HTTP, or whose headers or body are too large, gets 400 or 413 with an HTML page instead.
      content:
        application/json:
          schema:
            type: object
            required: [error, message]
            properties:
              error: {type: string}
              message: {type: string, description: The same text.}
              field: {type: string, description: "The field at fault, if one is."}
    Route:
      description: The route as it now stands.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Route"}
    Session:
      description: The session as it now stands.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Session"}
    Reached:
      description: It is done.
      content:
        application/json:
          schema:
            type: object
            required: [sessions]
            properties:
              sessions: {type: integer, description: How many it reached.}
  schemas:
    Route:
      type: object
      description: Beside these, it has the other keys of a [[route]]; see reference/config.md.
      required: [name, listen, server]
      additionalProperties: true
      properties:
        name: {type: string}
        listen: {type: string, description: "With the real port, if 0 was asked for."}
        server: {type: string, nullable: true, description: null in the lab.}
        protocol: {type: string, description: "auto, raw, or a game such as ddnet or idtech3."}
        status: {$ref: "#/components/schemas/RouteStatus"}
    Abilities:
      type: array
      description: |
        What midlane can do with a session, or with some of a route's sessions. Every session can
        be kicked and banned. Later releases may add names.
        - `move`, `mute`: these commands work.
        - `names`: the player's name is read, and can be kept unique.
        - `disconnect`: a kick closes the client's connection and shows the reason.
        - `messages`: a connection's messages are decoded, even if the watching begins midway.
        - `probe` (routes only): midlane can ask the server whether it is up.
        - `destination` (routes only): players can be moved to it.
      items: {type: string}
    ListingState:
      type: string
      enum: ["off", listed, pending, no_challenge, refused, no_master, server_down, draining]
    RouteStatus:
      type: object
      readOnly: true
      required: [origin, upstream, health, draining, since, sessions, offloaded, sessions_opened,
                 link, abilities, state, waiting_for]
      properties:
        state:
          type: string
          enum: [running, waiting]
          description: A route that waits for the network has no sockets, `upstream` or `backends`.
        waiting_for: {type: string, nullable: true, description: Why its last try to start failed.}
        origin:
          type: string
          enum: [config, api, control]
          description: The flags or the file, this API, or the control API of `midlane et`.
        upstream: {type: string, nullable: true, description: Where new sessions go.}
        health: {type: string, enum: [unknown, up, down], description: Of that server.}
        list_entries:
          type: object
          description: Addresses and ranges in its lists, files included. Overlaps count twice.
          required: [allow, deny, exempt]
          properties:
            allow: {type: integer}
            deny: {type: integer}
            exempt: {type: integer}
        links:
          type: array
          description: The named links that the route's `link` key sets.
          items:
            type: object
            required: [name, sessions, sessions_open, up, down]
            properties:
              name: {type: string}
              sessions: {type: integer, description: All that have been on it.}
              sessions_open: {type: integer}
              up: {type: object, description: "`asked` and `measured`, as in `--report`."}
              down: {type: object}
        backends:
          type: array
          description: The server and then its backups. Empty in the lab.
          items:
            type: object
            required: [server, address, health, in_use, held_back, sessions]
            properties:
              server: {type: string, description: As it was given.}
              address: {type: string, description: What that resolves to.}
              health: {type: string, enum: [unknown, up, down]}
              in_use: {type: boolean, description: New sessions go to it.}
              held_back: {type: boolean, description: "It is up, but has flapped."}
              sessions: {type: integer}
        abilities: {$ref: "#/components/schemas/Abilities"}
        draining: {type: boolean}
        flood:
          type: object
          description: Floods of DDNet handshakes, which the route's `cookies` key deals with.
          required: [active, cookies, count, cookies_sent]
          properties:
            active: {type: boolean}
            cookies: {type: boolean, description: Handshakes are answered with a cookie now.}
            count: {type: integer, description: How many floods have begun.}
            cookies_sent: {type: integer}
        listing:
          type: object
          description: Whether `register` has put it in the game's browser.
          required: [state, reason, registrations]
          properties:
            state: {$ref: "#/components/schemas/ListingState"}
            reason: {type: string, nullable: true, description: Why it is not listed.}
            registrations:
              type: object
              description: The same for each dialect and family, under names such as tw0.6/ipv4.
              additionalProperties:
                type: object
                required: [state, reason]
                properties:
                  state: {$ref: "#/components/schemas/ListingState"}
                  reason: {type: string, nullable: true}
        since: {type: string, format: date-time}
        sessions: {type: integer}
        offloaded: {type: integer, description: Sessions that the kernel forwards.}
        sessions_opened: {type: integer}
        link:
          type: object
          description: The specs in force; "" is the clean link.
          required: [up, down]
          properties:
            up: {type: string}
            down: {type: string}
    Session:
      type: object
      required: [id, route, client, source, server, protocol, name, passing, offloaded, age_s,
                 idle_s, counts, drops, link, abilities]
      properties:
        id: {type: integer}
        route: {type: string}
        client: {type: string}
        source: {type: string, description: The address that the server sees.}
        server: {type: string}
        protocol: {type: string, description: "Such as raw, ddnet or idtech3."}
        abilities: {$ref: "#/components/schemas/Abilities"}
        name: {type: string, nullable: true, description: The player's own text. Never markup.}
        passing: {type: boolean, description: Only a query or an unfinished handshake.}
        offloaded: {type: boolean, description: The kernel may forward in at least one direction.}
        age_s: {type: number}
        idle_s: {type: number}
        counts:
          type: object
          required: [up, down]
          properties:
            up: {$ref: "#/components/schemas/SessionCounts"}
            down: {$ref: "#/components/schemas/SessionCounts"}
        drops:
          type: object
          required: [up, down]
          properties:
            up: {type: integer}
            down: {type: integer}
        link:
          type: object
          description: The specs in force; "" is the clean link.
          required: [up, down, own]
          properties:
            up: {type: string}
            down: {type: string}
            own: {type: boolean, description: "Set for this session, not for its route."}
            name: {type: string, description: Only if it is on a named link.}
    SessionCounts:
      type: object
      required: [received, received_bytes, forwarded, queued]
      properties:
        received: {type: integer}
        received_bytes: {type: integer}
        forwarded: {type: integer}
        queued: {type: integer}
    Sanction:
      type: object
      required: [id, kind, ip, route, reason, by, at, until, login, level, names]
      properties:
        id: {type: integer}
        kind: {type: string, enum: [ban, mute]}
        ip: {type: string, description: An address or a CIDR range.}
        route: {type: string, nullable: true, description: null for every route.}
        reason: {type: string}
        by: {type: string}
        at: {type: string, format: date-time}
        until: {type: string, format: date-time, nullable: true, description: null until lifted.}
        login:
          type: string
          nullable: true
          description: The rcon login that the server confirmed. null for a shared password.
        level:
          type: string
          nullable: true
          description: admin (the API too), moderator, helper or rule. null if none was stored.
        names:
          type: array
          items: {type: string}
          description: The players whom it hit when it was made, on any instance.
        replaced:
          type: object
          additionalProperties: true
          description: >-
            Only in the answer to a POST that took another sanction's place: that one, in this form.
        parts:
          type: array
          description: >
            Only in the answer to a POST whose range is no CIDR: the sanction on each of its CIDRs,
            of which this is the first. Each has an id of its own.
          items: {type: object, additionalProperties: true}
    Rule:
      type: object
      required: [name, message, action, hits]
      properties:
        name: {type: string, description: '"rule N" for one that has none.'}
        message: {type: string, description: 'Such as "CL_SAY", "name" or "clan".'}
        action: {type: string, enum: [log, drop, replace, mask, redirect, notice, mute, kick]}
        hits: {type: integer, description: On all routes. It outlasts a reload that keeps the rule.}
    HistoryEntry:
      type: object
      required: [id, at, action, ip, names, count, until, instance, route, destination, reason, by,
                 login, level]
      properties:
        id: {type: string, description: The same on every instance.}
        at: {type: string, format: date-time}
        action: {type: string, enum: [kick, ban, unban, mute, unmute, move]}
        ip: {type: string, nullable: true, description: An address or a range; null for an import.}
        names: {type: array, items: {type: string}, description: "Of those hit, as many as fit."}
        count: {type: integer, description: "Players reached, or sanctions lifted or imported."}
        until: {type: string, format: date-time, nullable: true, description: A ban's or mute's end.}
        instance: {type: string, description: Where the command was given.}
        route: {type: string, nullable: true, description: null for every route.}
        destination: {type: string, nullable: true, description: Of a move.}
        reason: {type: string}
        by: {type: string}
        login: {type: string, nullable: true}
        level: {type: string, nullable: true, description: "rule, helper, moderator or admin."}
    Preset:
      type: object
      required: [name, spec, link]
      properties:
        name: {type: string}
        spec: {type: string}
        link:
          type: object
          description: Every key's value. Chances are fractions.
          additionalProperties: true
          required: [delay_ms, jitter_ms, loss, dup, reorder, corrupt, rate_bits_per_s]
          properties:
            delay_ms: {type: number}
            jitter_ms: {type: number}
            loss: {type: number}
            dup: {type: number}
            reorder: {type: number}
            corrupt: {type: number}
            rate_bits_per_s: {type: integer, nullable: true}
    Stats:
      type: object
      required: [time, uptime_s, sessions, sessions_opened, up, down]
      properties:
        time: {type: number, description: Unix time in seconds.}
        uptime_s: {type: number}
        sessions: {type: integer}
        sessions_opened: {type: integer}
        up: {$ref: "#/components/schemas/Traffic"}
        down: {$ref: "#/components/schemas/Traffic"}
    Traffic:
      type: object
      description: received + duplicated + made = forwarded + dropped + queued
      required: [received, received_bytes, made, duplicated, forwarded, forwarded_bytes, dropped,
                 queued, bounced, reordered, corrupted, drops, loss, delay_ms]
      properties:
        received: {type: integer}
        received_bytes: {type: integer}
        made: {type: integer, description: "midlane's own answers, resends and messages."}
        duplicated: {type: integer}
        forwarded: {type: integer}
        forwarded_bytes: {type: integer}
        dropped: {type: integer}
        queued: {type: integer}
        bounced: {type: integer, description: "Forwarded, but an ICMP error came back."}
        reordered: {type: integer}
        corrupted: {type: integer}
        drops:
          type: object
          description: By reason, such as link_loss or banned. A reason that is absent counts 0.
          additionalProperties: {type: integer}
        loss: {type: number, nullable: true, description: The share that the link lost.}
        delay_ms:
          type: object
          description: How long the link held the datagrams that it delivered.
          required: [count, min, mean, p50, p90, p95, p99, max]
          properties:
            count: {type: integer}
            min: {type: number}
            mean: {type: number}
            p50: {type: number}
            p90: {type: number}
            p95: {type: number}
            p99: {type: number}
            max: {type: number}
    Event:
      type: object
      description: A `message` also has the fields of --inspect-json; see reference/inspect.md.
      required: [event, time]
      additionalProperties: true
      properties:
        event:
          type: string
          enum: [session_opened, session_named, session_closed, redirect, sanction_made,
                 sanction_lifted, sanction_expired, route_started, route_changed, route_stopped,
                 server_up, server_down, backend, message, skipped]
        time: {type: number, description: Unix time in seconds.}
        route: {type: string}
        session: {type: integer}
        client: {type: string}
        name: {type: string, description: "Of session_named: the player's."}
        reason: {type: string, description: Of session_closed.}
        server: {type: string, description: Of backend.}
        health: {type: string, enum: [up, down], description: Of backend.}
        destination: {type: string, description: Of redirect.}
        port: {type: integer, description: Of redirect.}
        sanction: {$ref: "#/components/schemas/Sanction"}
        count: {type: integer, description: "Of skipped: how many events or messages were lost."}
        message: {type: string, description: "Of message: its name, such as cl_say."}
        direction: {type: string, enum: [client->server, server->client]}
        number: {type: integer, description: "Its place in its session and direction, as drop= counts it."}
        bytes: {type: integer}
        fate:
          type: array
          description: Such as lost or delayed. Absent for a datagram that simply passed.
          items: {type: string}
        withheld:
          type: boolean
          description: Present if midlane left this message out of its datagram, as for a mute.
        drop: {type: string, description: The reason for a drop.}
        delay_ms: {type: number}
