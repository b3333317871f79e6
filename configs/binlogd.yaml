# Settings for one replica: binlogd run --config binlogd.yaml
# Every replica of an environment can use the same file. A commented line shows
# the default or, where it says so, an example. See docs/settings.md.

# Names the election, the position and the stream (BINLOG_prod).
env: prod
# node: a                       # example; default: the host name
# spool_dir: /var/tmp           # example; default: the temporary directory

source:
  # Several hosts of one replication group: mysql://binlogd@a:3306,b:3306
  url: mysql://binlogd@127.0.0.1:3306
  # Or BINLOGD_SOURCE_PASSWORD, or in the URL.
  # password_file: /run/secrets/mysql-password   # example
  # server_id: 4001             # example; default: allotted
  # start: latest               # or earliest, or a GTID set; first run only
  # timeout: 5s

# Default: every table outside the system schemas. Quote patterns that start with *.
tables:
  include:
    - shop.*
  exclude:
    - "*.tmp_*"

etcd:
  endpoints:
    - 127.0.0.1:2379
  # prefix: /binlogd
  # lease_ttl: 5s
  # timeout: 1250ms             # a quarter of lease_ttl
  # fast_takeover: true

nats:
  url: nats://127.0.0.1:4222
  # timeout: 3s
  # format: binlogd
  # These apply when binlogd creates the stream, and never to one that exists.
  stream:
    max_age: 72h
    # max_bytes: none           # such as 50GiB
    # replicas: 3               # example; default: 3 on a cluster, else 1

admin:
  listen: 127.0.0.1:8470
  # advertise: http://binlogd-a.internal:8470    # example
  # Needed to give orders from another host.
  # token_file: /run/secrets/admin-token         # example

log:
  level: info
  format: text                  # or json
