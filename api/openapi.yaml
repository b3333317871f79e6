openapi: 3.1.0
info:
  title: binlogd admin API
  version: "1"
  description: |
    Any replica answers for the whole environment. Later releases may add fields to answers.
    Requests are at most 64 KiB, their texts at most 1 KiB, and an unknown field is refused.
    An unknown route gets 404 and a wrong method 405, each with an Error.
servers:
  - url: http://127.0.0.1:8470
security:
  - token: []
  - {}

paths:
  /v1/status:
    get:
      operationId: getStatus
      summary: Describe the environment
      responses:
        "200":
          description: The status.
          content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
  /v1/activity:
    get:
      operationId: getActivity
      summary: Report traffic, gauges and changes of state
      responses:
        "200":
          description: The activity.
          content: {application/json: {schema: {$ref: "#/components/schemas/Activity"}}}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
  /v1/disconnect:
    post:
      operationId: disconnect
      summary: Stop reading the source
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/DisconnectOrder"}}}
      responses:
        "200":
          description: The leader has stopped.
          content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "500": {$ref: "#/components/responses/Internal"}
        "503": {$ref: "#/components/responses/Unavailable"}
        "504": {$ref: "#/components/responses/Unconfirmed"}
  /v1/connect:
    post:
      operationId: connect
      summary: End a disconnect, or retry a halt
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/ConnectOrder"}}}
      responses:
        "200":
          description: The leader has tried.
          content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "500": {$ref: "#/components/responses/Internal"}
        "503": {$ref: "#/components/responses/Unavailable"}
        "504": {$ref: "#/components/responses/Unconfirmed"}
  /v1/switchover:
    post:
      operationId: switchover
      summary: Make a standby the leader, if it can work
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/SwitchoverOrder"}}}
      responses:
        "200":
          description: The successor leads.
          content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "500": {$ref: "#/components/responses/Internal"}
        "503": {$ref: "#/components/responses/Unavailable"}
        "504": {$ref: "#/components/responses/Unconfirmed"}
  /v1/position:
    get:
      operationId: getPosition
      summary: Tell how far the environment has published
      responses:
        "200":
          description: The position.
          content: {application/json: {schema: {$ref: "#/components/schemas/Position"}}}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
    put:
      operationId: setPosition
      summary: Change the position, while disconnected or halted
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/MoveOrder"}}}
      responses:
        "200":
          description: What is replayed and skipped.
          content: {application/json: {schema: {$ref: "#/components/schemas/Moved"}}}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "500": {$ref: "#/components/responses/Internal"}
        "503": {$ref: "#/components/responses/Unavailable"}
        "504": {$ref: "#/components/responses/Unconfirmed"}
  /v1/snapshots:
    get:
      operationId: listSnapshots
      summary: List the snapshots
      responses:
        "200":
          description: Those that are not over and a few that are, oldest first.
          content: {application/json: {schema: {$ref: "#/components/schemas/Snapshots"}}}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
    post:
      operationId: addSnapshot
      summary: Queue a snapshot
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/SnapshotOrder"}}}
      responses:
        "200":
          description: The new snapshot.
          content: {application/json: {schema: {$ref: "#/components/schemas/Snapshot"}}}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "500": {$ref: "#/components/responses/Internal"}
        "503": {$ref: "#/components/responses/Unavailable"}
        "504": {$ref: "#/components/responses/Unconfirmed"}
  /v1/snapshots/{id}:
    parameters:
      - {name: id, in: path, required: true, schema: {type: string}}
    get:
      operationId: getSnapshot
      summary: Describe a snapshot
      responses:
        "200":
          description: The snapshot.
          content: {application/json: {schema: {$ref: "#/components/schemas/Snapshot"}}}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
    delete:
      operationId: cancelSnapshot
      summary: Cancel a snapshot, or end the warning about one that has failed
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/CancelOrder"}}}
      responses:
        "200":
          description: The cancelled snapshot.
          content: {application/json: {schema: {$ref: "#/components/schemas/Snapshot"}}}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "500": {$ref: "#/components/responses/Internal"}
        "503": {$ref: "#/components/responses/Unavailable"}
        "504": {$ref: "#/components/responses/Unconfirmed"}
  /v1/schema/{db}/{table}:
    parameters:
      - {name: db, in: path, required: true, schema: {type: string}}
      - {name: table, in: path, required: true, schema: {type: string}}
    get:
      operationId: getDefinition
      summary: Tell what a table's rows are read under
      responses:
        "200":
          description: The definition at the environment's position.
          content: {application/json: {schema: {$ref: "#/components/schemas/Definition"}}}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "503": {$ref: "#/components/responses/Unavailable"}
    put:
      operationId: setDefinition
      summary: Supply a table's definition, while disconnected or halted
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/DefinitionOrder"}}}
      responses:
        "200":
          description: The definition as it was understood.
          content: {application/json: {schema: {$ref: "#/components/schemas/Definition"}}}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "500": {$ref: "#/components/responses/Internal"}
        "503": {$ref: "#/components/responses/Unavailable"}
        "504": {$ref: "#/components/responses/Unconfirmed"}
  /v1/consumers/{name}/skip/plan:
    parameters:
      - {name: name, in: path, required: true, schema: {type: string}}
    post:
      operationId: planSkip
      summary: Tell what a skip would do
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/SkipPlanRequest"}}}
      responses:
        "200":
          description: The plan. Nothing has changed.
          content: {application/json: {schema: {$ref: "#/components/schemas/SkipPlan"}}}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/consumers/{name}/skip:
    parameters:
      - {name: name, in: path, required: true, schema: {type: string}}
    post:
      operationId: skip
      summary: Pass over the event that a consumer is stuck on
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/SkipOrder"}}}
      responses:
        "200":
          description: The plan was carried out.
          content: {application/json: {schema: {$ref: "#/components/schemas/ConsumerSkipped"}}}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "503": {$ref: "#/components/responses/Unavailable"}
        "504": {$ref: "#/components/responses/Unconfirmed"}
  /v1/consumers/{name}/rewind/plan:
    parameters:
      - {name: name, in: path, required: true, schema: {type: string}}
    post:
      operationId: planRewind
      summary: Tell what a rewind would do
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/RewindPlanRequest"}}}
      responses:
        "200":
          description: The plan. Nothing has changed.
          content: {application/json: {schema: {$ref: "#/components/schemas/RewindPlan"}}}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/consumers/{name}/rewind:
    parameters:
      - {name: name, in: path, required: true, schema: {type: string}}
    post:
      operationId: rewind
      summary: Send a consumer back
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/RewindOrder"}}}
      responses:
        "200":
          description: The plan as it came out.
          content: {application/json: {schema: {$ref: "#/components/schemas/RewindPlan"}}}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "503": {$ref: "#/components/responses/Unavailable"}
        "504": {$ref: "#/components/responses/Unconfirmed"}
  /v1/search:
    post:
      operationId: search
      summary: Find a row's history; only with admin.token
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/SearchRequest"}}}
      responses:
        "200":
          description: What was found within the bounds.
          content: {application/json: {schema: {$ref: "#/components/schemas/SearchResult"}}}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /healthz:
    get:
      operationId: getHealth
      summary: Probe for liveness
      security: []
      responses:
        "200":
          description: This process's loop runs.
          content: {application/json: {schema: {$ref: "#/components/schemas/Probe"}}}
        "503": {$ref: "#/components/responses/Unavailable"}
  /readyz:
    get:
      operationId: getReadiness
      summary: Probe for readiness
      security: []
      responses:
        "200":
          description: This replica has joined and is not stopping.
          content: {application/json: {schema: {$ref: "#/components/schemas/Probe"}}}
        "503": {$ref: "#/components/responses/Unavailable"}
  /metrics:
    get:
      operationId: getMetrics
      summary: Scrape the metrics
      security: []
      responses:
        "200":
          description: Prometheus's exposition format.
          content: {text/plain: {}}
  /:
    get:
      operationId: getPage
      summary: Load the status page
      security: []
      responses:
        "200":
          description: The page.
          content: {text/html: {}}
  /page/{file}:
    parameters:
      - {name: file, in: path, required: true, schema: {type: string}}
    get:
      operationId: getPageFile
      summary: Load a file of the status page
      security: []
      responses:
        "200":
          description: The file.
          content: {text/html: {}, text/css: {}, text/javascript: {}, image/svg+xml: {}}
        "404": {$ref: "#/components/responses/NotFound"}
  /debug/pprof/:
    get:
      operationId: listProfiles
      summary: List Go's profiles, with admin.pprof
      responses:
        "200":
          description: The list.
          content: {text/html: {}}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
  /debug/pprof/profile:
    parameters:
      - {name: seconds, in: query, schema: {type: integer}}
    get:
      operationId: getCPUProfile
      summary: Profile the CPU, with admin.pprof
      responses:
        "200":
          description: The profile.
          content: {application/octet-stream: {}}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
  /debug/pprof/trace:
    parameters:
      - {name: seconds, in: query, schema: {type: integer}}
    get:
      operationId: getTrace
      summary: Trace execution, with admin.pprof
      responses:
        "200":
          description: The trace.
          content: {application/octet-stream: {}}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
  /debug/pprof/{name}:
    parameters:
      - {name: name, in: path, required: true, schema: {type: string}}
    get:
      operationId: getProfile
      summary: Fetch another profile, with admin.pprof
      responses:
        "200":
          description: The profile.
          content: {application/octet-stream: {}, text/plain: {}}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404":
          description: There is no such profile.
          content: {text/plain: {}}

components:
  securitySchemes:
    token:
      type: http
      scheme: bearer
      description: The setting admin.token. Without one, anyone may read, and only a loopback client may give orders.

  responses:
    Invalid:
      description: The request is wrong.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
    Unauthorized:
      description: The token is missing or wrong.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
    Forbidden:
      description: The request comes from another site's page, or is an order from another host while there is no token.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
    NotFound:
      description: There is no such thing.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
    Conflict:
      description: The environment's state forbids the order.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
    TooLarge:
      description: The body is larger than 64 KiB, or 2 MiB for a definition.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
    Internal:
      description: An unforeseen fault.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
    Unavailable:
      description: This replica, or a server that it needs, is not available.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
    Unconfirmed:
      description: No leader has confirmed the order yet. It may still be followed.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}

  schemas:
    DisconnectOrder:
      type: object
      additionalProperties: false
      properties:
        by: {type: string, description: A name to log with the client's address.}
        reason: {type: string}
        for: {type: string, description: "A duration such as 30m. Without one, the order lasts until a connect."}
        replace: {type: boolean, description: "Replace a disconnect that is in force. Without it, an order that would end sooner than that one gets 409."}
        seen: {type: string, format: date-time, description: "With replace, the since of the disconnect to replace. If another is in force, the order gets 409."}
    ConnectOrder:
      type: object
      additionalProperties: false
      properties:
        by: {type: string, description: A name to log with the client's address.}
    CancelOrder:
      type: object
      additionalProperties: false
      properties:
        by: {type: string, description: A name to log with the client's address.}
    SwitchoverOrder:
      type: object
      additionalProperties: false
      properties:
        by: {type: string, description: A name to log with the client's address.}
        to: {type: string, description: "A node. Without one, any standby that can work."}
    MoveOrder:
      description: It has either to, or one or both of skip and all.
      type: object
      additionalProperties: false
      properties:
        by: {type: string, description: A name to log with the client's address.}
        to: {type: string, description: "A GTID set, a file and offset, earliest, latest or a time in RFC 3339."}
        server: {type: string, description: "The host:port in source.url on which to look it up. A file and offset need it if there are several."}
        skip: {type: string, description: "The transaction that the environment has halted on: its GTID, or else its file and offset."}
        all: {type: boolean, description: Also skip the later transactions that would halt for the same cause.}
        listed: {type: string, description: "With all, the id of a dry run's listing. Exactly those transactions are skipped, or none."}
        dry_run: {type: boolean, description: Only report what would happen.}
    DefinitionOrder:
      type: object
      additionalProperties: false
      required: [sql]
      properties:
        by: {type: string, description: A name to log with the client's address.}
        sql: {type: string, description: "A CREATE TABLE. Among several statements, the one that creates this table counts."}
    SnapshotOrder:
      type: object
      additionalProperties: false
      required: [tables]
      properties:
        by: {type: string, description: A name to log with the client's address.}
        tables: {type: array, items: {type: string}, description: Patterns such as shop.*}
        from: {$ref: "#/components/schemas/Bound"}
        to: {$ref: "#/components/schemas/Bound"}
        rate: {type: integer, description: "The most rows a second. Without it, the setting snapshot.rate."}
        for: {type: string, description: "The durable consumer that alone gets the rows, as a backfill. Without it, all get them as read events."}
    Bound:
      description: Values for the first columns of a key, written as in events. The bound is included.
      oneOf:
        - {type: [string, number]}
        - {type: array, items: {type: [string, number]}}

    Error:
      type: object
      required: [error]
      properties:
        error: {type: string, description: The cause and the remedy.}
        field: {type: string, description: "The field of the body whose value is wrong, if that is known."}
    Probe:
      type: object
      required: [ok]
      properties:
        ok: {type: boolean}
    State:
      description: Only an environment can be leaderless.
      type: string
      enum: [starting, standby, connecting, streaming, behind, disconnected, halted, stopping, leaderless]
    Status:
      type: object
      required: [env, node, state, leader, server_id, position, lag_seconds, error, env_state, since, disconnect, members, warnings, snapshots]
      properties:
        env: {type: string}
        node: {type: string, description: The replica that answers.}
        state: {$ref: "#/components/schemas/State", description: That replica's.}
        leader: {type: string, description: "A node, or empty."}
        server_id: {type: integer, format: int64}
        position: {type: string, description: "The published GTID set, or a file and offset."}
        lag_seconds: {type: number}
        error: {type: string, description: "What keeps the environment from streaming, and the remedy."}
        remedy: {$ref: "#/components/schemas/Remedy", description: Absent unless error names commands.}
        env_state: {$ref: "#/components/schemas/State"}
        since: {type: string, format: date-time, description: "When the environment entered env_state. For a disconnect or a halt, that can be under an earlier leader."}
        disconnect: {oneOf: [{$ref: "#/components/schemas/Disconnect"}, {type: "null"}]}
        members: {type: array, items: {$ref: "#/components/schemas/Member"}}
        warnings: {type: array, items: {type: string}}
        snapshots: {type: array, items: {$ref: "#/components/schemas/Snapshot"}}
        hidden_by_descent:
          type: array
          description: The columns that are hidden for having come from a hidden one. Absent if there are none.
          items: {$ref: "#/components/schemas/HiddenColumn"}
        searchable: {type: boolean, description: "This replica has a token, and so searches for rows. Absent otherwise."}
    Remedy:
      type: object
      required: [commands]
      properties:
        commands: {type: array, items: {$ref: "#/components/schemas/Command"}}
        local_admin: {type: string, description: "The URL that takes orders on the replica's own host. Absent if this client may give orders."}
    Command:
      type: object
      required: [mention, line]
      properties:
        mention: {type: string, description: The part of the error that names it.}
        line: {type: string, description: "For a POSIX shell. It lacks only --admin."}
        sql: {type: boolean, description: The line is SQL for the source instead.}
        placeholders: {type: array, items: {type: string}, description: The words of the line that a person must fill in.}
    HiddenColumn:
      type: object
      required: [column, from, action]
      properties:
        column: {type: string, description: "db.table.column, as the settings take it."}
        from: {type: string, description: "The column that a setting hides, or empty if the binlog did not show where the values came from."}
        action: {type: string, enum: [omit, mask, hash]}
    Member:
      type: object
      required: [node, state, admin, version, settings, leader]
      properties:
        node: {type: string}
        state: {$ref: "#/components/schemas/State"}
        admin: {type: string, description: The URL of its admin API.}
        version: {type: string}
        settings: {type: string, description: A digest of the settings that shape the stream.}
        leader: {type: boolean}
    Disconnect:
      type: object
      required: [by, reason, since, until]
      properties:
        by: {type: string}
        reason: {type: string}
        since: {type: string, format: date-time}
        until: {type: [string, "null"], format: date-time, description: Null if only a connect ends it.}
        began: {type: string, format: date-time, description: "When the pause began, if an earlier order began it."}
        earlier: {type: array, items: {$ref: "#/components/schemas/Disconnect"}, description: "Up to three orders that this one has joined, latest first."}
    Position:
      type: object
      required: [position, as_of]
      properties:
        position: {type: string, description: "A GTID set, or a file and offset."}
        as_of: {type: [string, "null"], format: date-time, description: "The time up to which commits are published, if known."}
    Definition:
      type: object
      required: [db, table, sql, position]
      properties:
        db: {type: string}
        table: {type: string}
        sql: {type: string, description: "A CREATE TABLE with the columns, keys and character sets."}
        position: {type: string, description: Where it holds.}
        key: {type: array, items: {type: string}, description: The columns by which events know a row. Absent if the table has no key.}
    Moved:
      type: object
      required: [from, position, replayed, skipped, dry_run]
      properties:
        from: {type: string}
        position: {type: string}
        replayed: {$ref: "#/components/schemas/Transactions", description: Published a second time.}
        skipped: {$ref: "#/components/schemas/Transactions", description: Never published.}
        dry_run: {type: boolean}
        unknown: {type: boolean, description: "Replayed and skipped cannot be told, because the two positions are not of one binlog."}
        server: {type: string, description: The host whose file and offset the position is.}
        note: {type: string, description: "How the position differs from what was asked for, or why more may be skipped than is counted."}
        listing: {$ref: "#/components/schemas/Listing", description: "What is skipped, in the answer to an order with all."}
    Listing:
      description: The transactions that halt for one cause.
      type: object
      required: [id, cause, transactions, first, last, tables]
      properties:
        id: {type: string, description: Names exactly these transactions.}
        cause: {type: string}
        transactions: {type: array, items: {type: string}, description: "Each one's GTID, or else its file and offset, in the binlog's order."}
        first: {type: string, format: date-time, description: The earliest commit.}
        last: {type: string, format: date-time, description: The latest commit.}
        tables: {type: array, items: {type: string}, description: "Those that they change, selected or not, as db.table."}
        any_table: {type: boolean, description: They may change other tables too.}
        incomplete: {type: string, description: Why the search stopped before the end of the binlog.}
    Transactions:
      type: object
      required: [gtids, count]
      properties:
        gtids: {type: string, description: "Without GTIDs, a range of the binlog."}
        count: {type: integer, format: int64, description: Zero for a range of the binlog.}
    Snapshots:
      type: object
      required: [snapshots]
      properties:
        snapshots: {type: array, items: {$ref: "#/components/schemas/Snapshot"}}
    Snapshot:
      type: object
      required: [id, state, tables, by, asked, rows, rows_estimate, tables_total, tables_done, tables_failed]
      properties:
        id: {type: string}
        state: {type: string, enum: [queued, running, done, failed, cancelled]}
        tables: {type: array, items: {type: string}}
        from: {type: array, items: {type: string}}
        to: {type: array, items: {type: string}}
        range_withheld: {type: boolean, description: "From and to are left out, because there is no token and this client may give no orders."}
        rate: {type: integer}
        for: {type: string, description: The consumer of a backfill.}
        by: {type: string}
        asked: {type: string, format: date-time}
        started: {type: string, format: date-time}
        ended: {type: string, format: date-time}
        table: {type: string, description: The one being read.}
        rows: {type: integer, format: int64}
        rows_estimate: {type: integer, format: int64, description: Zero if it is unknown. Rows can pass it.}
        tables_total: {type: integer}
        tables_done: {type: integer}
        tables_failed: {type: integer}
        failures: {type: array, items: {$ref: "#/components/schemas/TableFailure"}, description: The first few of tables_failed.}
        error: {type: string, description: "Why it failed, or what it is waiting for."}
    TableFailure:
      type: object
      required: [table, error]
      properties:
        table: {type: string}
        error: {type: string}
    Activity:
      description: A part is null if the leader could not be asked, or could not measure it.
      type: object
      required: [at, unavailable, traffic, binlog, stream, consumers, changes]
      properties:
        at: {type: string, format: date-time}
        unavailable: {type: string, description: "Why the leader could not be asked, or empty."}
        traffic: {oneOf: [{$ref: "#/components/schemas/Traffic"}, {type: "null"}]}
        binlog: {oneOf: [{$ref: "#/components/schemas/Binlog"}, {type: "null"}]}
        stream: {oneOf: [{$ref: "#/components/schemas/Stream"}, {type: "null"}]}
        consumers: {oneOf: [{$ref: "#/components/schemas/Consumers"}, {type: "null"}]}
        changes: {type: array, items: {$ref: "#/components/schemas/Change"}, description: Oldest first.}
    Traffic:
      type: object
      required: [events, events_per_second, bytes_per_second, tables]
      properties:
        events: {type: integer, format: int64, description: Since the leader's process began.}
        events_per_second: {type: number}
        bytes_per_second: {type: number}
        tables: {type: array, items: {$ref: "#/components/schemas/TableTraffic"}, description: The busiest.}
    TableTraffic:
      type: object
      required: [db, table, events, events_per_second]
      properties:
        db: {type: string}
        table: {type: string}
        events: {type: integer, format: int64}
        events_per_second: {type: number}
    Change:
      type: object
      required: [at, state, leader, reason, by]
      properties:
        at: {type: string, format: date-time}
        state: {$ref: "#/components/schemas/State"}
        leader: {type: string}
        reason: {type: string}
        by: {type: string, description: Who ordered a disconnect or a switchover.}
    Binlog:
      type: object
      required: [at, server, bytes, unread_bytes, purged, retention_seconds]
      properties:
        at: {type: string, format: date-time}
        server: {type: string}
        bytes: {type: integer, format: int64}
        unread_bytes: {type: [integer, "null"], format: int64, description: Null if the position has no known place in this server's files.}
        purged: {type: boolean, description: Unpublished transactions are gone from the server.}
        retention_seconds: {type: number, description: Zero for no limit.}
    Stream:
      description: A limit of zero is none.
      type: object
      required: [at, bytes, messages, first_sequence, last_sequence, max_bytes, max_messages, max_age_seconds, discards_new]
      properties:
        at: {type: string, format: date-time}
        bytes: {type: integer, format: int64}
        messages: {type: integer, format: int64}
        first_sequence: {type: integer, format: int64}
        last_sequence: {type: integer, format: int64}
        max_bytes: {type: integer, format: int64}
        max_messages: {type: integer, format: int64}
        max_age_seconds: {type: number}
        discards_new: {type: boolean, description: A full stream refuses messages instead of dropping its oldest.}
    Consumers:
      description: The stream's durable consumers.
      type: object
      required: [at, total, list]
      properties:
        at: {type: string, format: date-time}
        total: {type: integer}
        list:
          type: array
          items: {$ref: "#/components/schemas/Consumer"}
          description: If shorter than total, those with a loss, and then those furthest behind.
    Consumer:
      type: object
      required: [name, backlog, oldest_unread, loss, running, stuck]
      properties:
        name: {type: string}
        backlog: {type: integer, format: int64, description: Messages that are undelivered or unacknowledged.}
        oldest_unread: {oneOf: [{$ref: "#/components/schemas/Unread"}, {type: "null"}], description: Null if it could not be looked up.}
        loss: {oneOf: [{$ref: "#/components/schemas/Loss"}, {type: "null"}], description: Null if none is known.}
        running: {type: boolean, description: "An instance is asking for events, or working on one."}
        stuck: {oneOf: [{$ref: "#/components/schemas/Stuck"}, {type: "null"}], description: Null unless an event holds it up.}
    Stuck:
      description: The event that a consumer does not get past.
      type: object
      required: [sequence, db, table, op, since, reported]
      properties:
        sequence: {type: integer, format: int64}
        db: {type: string}
        table: {type: string}
        op: {type: string}
        since: {type: string, format: date-time, description: It can be too early unless the event is reported.}
        reported: {type: boolean, description: "The consumer's library has named the event. Otherwise it is the oldest unacknowledged one."}
        batch: {type: integer, description: "How many events the call has, if that is a batch of several. Any of them may be the cause."}
        transaction: {type: string, description: "The transaction that the event begins, if the program takes that whole."}
        skipped: {type: boolean, description: "An operator has skipped it, and no instance has acted on that yet."}
    SkipPlanRequest:
      type: object
      additionalProperties: false
      properties:
        by: {type: string, description: A name to log with the client's address.}
    SkipOrder:
      type: object
      additionalProperties: false
      required: [plan]
      properties:
        by: {type: string, description: A name to log with the client's address.}
        plan: {$ref: "#/components/schemas/SkipPlan"}
    SkipPlan:
      description: It has no row data. If stuck is a batch, the order skips nothing, and has its events tried one at a time.
      type: object
      required: [consumer, created, stuck, running, notes]
      properties:
        consumer: {type: string}
        created: {type: string, format: date-time, description: It tells the durable from another of the same name.}
        stuck: {$ref: "#/components/schemas/Stuck"}
        running: {type: boolean}
        notes: {type: array, items: {type: string}, description: What to know first.}
    ConsumerSkipped:
      type: object
      required: [consumer, created, stuck, running, notes, passed]
      properties:
        consumer: {type: string}
        created: {type: string, format: date-time, description: It tells the durable from another of the same name.}
        stuck: {$ref: "#/components/schemas/Stuck"}
        running: {type: boolean}
        notes: {type: array, items: {type: string}, description: What to know first.}
        passed: {type: boolean, description: "The durable is past the event. Otherwise it was a batch, or else its next instance passes over it."}
    RewindPlanRequest:
      description: It has either a sequence or a time.
      type: object
      additionalProperties: false
      properties:
        by: {type: string, description: A name to log with the client's address.}
        sequence: {type: integer, format: int64}
        time: {type: string, format: date-time, description: When events were stored.}
    RewindOrder:
      type: object
      additionalProperties: false
      required: [plan]
      properties:
        by: {type: string, description: A name to log with the client's address.}
        plan: {$ref: "#/components/schemas/RewindPlan"}
    RewindPlan:
      type: object
      required: [consumer, created, from, to, stored, events, running, notes]
      properties:
        consumer: {type: string}
        created: {type: string, format: date-time, description: It tells the durable from another of the same name.}
        from: {type: integer, format: int64, description: The message that is next now.}
        to: {type: integer, format: int64, description: The first message that comes again.}
        stored: {type: string, format: date-time, description: When that was stored.}
        events: {type: integer, format: int64, description: How many come again. It grows while the consumer runs.}
        running: {type: boolean}
        notes: {type: array, items: {type: string}, description: What to know first.}
    SearchRequest:
      type: object
      additionalProperties: false
      required: [table, key]
      properties:
        by: {type: string, description: A name to log with the client's address.}
        table: {type: string, description: "db.table, without a wildcard."}
        key: {type: array, items: {type: string}, description: "The key's values in its order, or each as column=value. A hashed column takes its hash."}
        since: {type: string, format: date-time, description: Search what was stored since then.}
        until: {type: string, format: date-time, description: Search what was committed until then.}
    SearchResult:
      type: object
      required: [history, cut_short]
      properties:
        history: {oneOf: [{$ref: "#/components/schemas/RowHistory"}, {type: "null"}], description: Null if the time ran out.}
        cut_short: {type: array, items: {$ref: "#/components/schemas/Remark"}, description: "What the replica's bounds have left out, which binlogd find gives."}
    RowHistory:
      type: object
      required: [env, db, table, key_columns, found, changes, earlier, reasons, notes, read]
      properties:
        env: {type: string}
        db: {type: string}
        table: {type: string}
        key_columns: {type: array, items: {type: string}, description: The columns that the values were compared with.}
        found: {type: boolean, description: "An insert, update, delete, read or backfill has the key."}
        changes: {type: array, items: {$ref: "#/components/schemas/RowChange"}, description: In stream order.}
        earlier: {type: integer, format: int64, description: How many changes before those are left out.}
        reasons: {type: array, items: {$ref: "#/components/schemas/Remark"}, description: Why a change may not be in the stream.}
        notes: {type: array, items: {$ref: "#/components/schemas/Remark"}, description: "What the search assumed, or could not see."}
        read: {type: integer, format: int64, description: The messages of one pass over the table's subjects.}
    RowChange:
      type: object
      required: [sequence, subject, id, op, ts, stored, consumers]
      properties:
        sequence: {type: integer, format: int64}
        subject: {type: string}
        id: {type: string}
        op: {type: string, description: "An event's, or notice or backfill."}
        ts: {type: string, format: date-time, description: The source's time.}
        stored: {type: string, format: date-time}
        position: {type: string, description: "The GTID, or the file and offset."}
        row: {type: integer, description: "It numbers the rows that have had the key, from 1."}
        key: {type: object, additionalProperties: true}
        old_key: {type: object, additionalProperties: true, description: Set on a change of the key.}
        new_key: {type: object, additionalProperties: true}
        before: {type: object, additionalProperties: true}
        after: {type: object, additionalProperties: true}
        changed: {type: array, items: {type: string}}
        partial: {type: boolean, description: "The new row lacks columns, which the source did not log."}
        shortened: {type: array, items: {type: string}, description: The columns whose long values are replaced by a description.}
        object: {type: object, additionalProperties: true, description: "Where the rows of a large event lie, as in event.schema.json."}
        sql: {type: string}
        notice: {type: object, additionalProperties: true, description: As in notice.schema.json.}
        consumers: {type: [array, "null"], items: {$ref: "#/components/schemas/Delivery"}, description: Null if they could not be listed.}
    Delivery:
      type: object
      required: [name, state]
      properties:
        name: {type: string}
        state: {type: string, enum: [passed, skipped, delivered, pending, began_after, lost, unknown]}
    Remark:
      type: object
      required: [code, text]
      properties:
        code: {type: string}
        text: {type: string}
    Loss:
      description: Messages that left the stream before a consumer had read them. Not all of them need have been for it.
      type: object
      required: [cause, first_sequence, last_sequence, found, certain, reported, accepted]
      properties:
        cause: {type: string, description: "removed (by a limit or a purge), stream_recreated or durable_recreated. More may be added."}
        first_sequence: {type: integer, format: int64}
        last_sequence: {type: integer, format: int64, description: Zero if it is unknown.}
        after: {type: string, format: date-time, description: None was stored earlier. Absent if it is unknown.}
        before: {type: string, format: date-time, description: None was stored later. Absent if it is unknown.}
        found: {type: string, format: date-time}
        certain: {type: boolean, description: An event for the consumer is known to be among them.}
        reported: {type: boolean, description: "The consumer's library has found the loss, and handles no events until it is accepted."}
        accepted: {type: boolean, description: "The consumer's program has accepted the loss."}
    Unread:
      description: The oldest event that a consumer has yet to acknowledge, or zeros if there is none.
      type: object
      required: [sequence, age_seconds, retention_used]
      properties:
        sequence: {type: integer, format: int64}
        age_seconds: {type: number}
        retention_used: {type: number, description: "How near it is to being dropped, from 0 to 1."}
