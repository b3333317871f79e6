# Settings for one replica: binlogd run --config binlogd.yaml
# Every replica of an environment can use the same file. A commented line shows
# the default or, where it says so, an example. See docs/reference/settings.md.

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
  # start: latest               # or earliest, snapshot or a GTID set; first run only
  # timeout: 5s
  # etcd, nats and admin take the same tls keys. Any of them turns TLS on. See docs/operate/security.md.
  # tls:                        # example
  #   enabled: true
  #   ca_file: /etc/binlogd/ca.pem
  #   cert_file: /etc/binlogd/client.pem
  #   key_file: /etc/binlogd/client.key
  #   server_name: db.internal
  #   skip_verify: false

# Default: every table outside the system schemas. Quote patterns that start with *.
tables:
  include:
    - shop.*
  exclude:
    - "*.tmp_*"

# See docs/operate/shaping.md.
# shape:                        # example
#   omit_columns: [shop.*.password_hash]
#   mask_columns: [shop.*.card_number]
#   mask_text: '***'
#   hash_columns: [shop.*.email]
#   hash_key_file: /run/secrets/hash-key
#   reveal_columns: [shop.orders.last_four]
#   omit_ops: [shop.audit_log.delete]

# snapshot:
#   rate: none                  # or rows a second

etcd:
  endpoints:
    - 127.0.0.1:2379
  # user: binlogd               # example
  # password_file: /run/secrets/etcd-password    # example
  # prefix: /binlogd
  # lease_ttl: 5s
  # timeout: 1250ms             # a quarter of lease_ttl
  # fast_takeover: true

nats:
  url: nats://127.0.0.1:4222
  # Or user and password_file, or token_file, or nkey_file.
  # credentials_file: /run/secrets/binlogd.creds # example
  # domain: hub                 # example, for a leaf node; default: none
  # timeout: 3s
  # format: binlogd             # or debezium
  # bigint_as_string: false
  # mariadb_native_types: false
  # partitions: none            # or up to 256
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
  # tls:                        # example: serve HTTPS
  #   cert_file: /etc/binlogd/admin.pem
  #   key_file: /etc/binlogd/admin.key
  #   ca_file: /etc/binlogd/ca.pem               # for the commands
  # pprof: false

log:
  level: info
  format: text                  # or json
