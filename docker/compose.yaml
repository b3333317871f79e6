# Two replicas with all that they need, on one host: docker compose up -d --build --wait
# The passwords are public, so every port is on loopback. See docs/operate/deploying.md.
name: binlogd

x-replica: &replica
  build:
    context: ..
    dockerfile: docker/Dockerfile
  restart: unless-stopped
  stop_grace_period: 30s
  # Enough for a change whose event has the largest size that is published, 256 MiB.
  mem_reservation: 512m
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  extra_hosts: ["host.docker.internal:host-gateway"]
  # Not mysql: the source may be your own, and binlogd waits for it anyway.
  depends_on: [etcd, nats]
  # To read your own database, set these variables in a .env file beside this one.
  environment:
    BINLOGD_ENV: ${BINLOGD_ENV:-demo}
    BINLOGD_SOURCE_URL: ${BINLOGD_SOURCE_URL:-mysql://binlogd:binlogd@mysql:3306}
    BINLOGD_SOURCE_PASSWORD: ${BINLOGD_SOURCE_PASSWORD:-}
    BINLOGD_TABLES_INCLUDE: ${BINLOGD_TABLES_INCLUDE:-}
    BINLOGD_ADMIN_TOKEN: ${BINLOGD_ADMIN_TOKEN:-binlogd}
    BINLOGD_ETCD_ENDPOINTS: etcd:2379
    BINLOGD_NATS_URL: nats://nats:4222

services:
  binlogd-a:
    <<: *replica
    hostname: binlogd-a
    ports: ["127.0.0.1:8470:8470"]

  binlogd-b:
    <<: *replica
    hostname: binlogd-b
    ports: ["127.0.0.1:8471:8470"]

  mysql:
    image: mysql:8.4
    restart: unless-stopped
    # binlogd needs none of these. They keep the sample's positions as GTIDs, and its column names in the binlog.
    command:
      - --gtid-mode=ON
      - --enforce-gtid-consistency=ON
      - --binlog-row-metadata=FULL
    environment:
      MYSQL_ROOT_PASSWORD: root
    volumes:
      - mysql:/var/lib/mysql
      - ./compose/init.sql:/docker-entrypoint-initdb.d/init.sql:ro
    # Over TCP, which is closed until init.sql has run.
    healthcheck:
      test: [CMD, mysqladmin, ping, --host=127.0.0.1, --user=root, --password=root]
      interval: 5s
      start_period: 2m

  etcd:
    image: quay.io/coreos/etcd:v3.6.16
    restart: unless-stopped
    command:
      - /usr/local/bin/etcd
      - --data-dir=/data
      - --listen-client-urls=http://0.0.0.0:2379
      - --advertise-client-urls=http://etcd:2379
      # etcd keeps every old value unless told otherwise, and stops when it is full.
      - --auto-compaction-mode=periodic
      - --auto-compaction-retention=1h
    volumes: ["etcd:/data"]

  nats:
    image: nats:2.14-alpine
    restart: unless-stopped
    command: [nats-server, --config, /etc/nats/binlogd.conf]
    ports: ["127.0.0.1:4222:4222"]
    volumes:
      - nats:/data
      - ./compose/nats.conf:/etc/nats/binlogd.conf:ro

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - prometheus:/prometheus
      - ./compose/prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ../configs/alerts.yaml:/etc/prometheus/alerts.yaml:ro

  grafana:
    image: grafana/grafana:12.3.1
    restart: unless-stopped
    depends_on: [prometheus]
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/binlogd.json
    volumes:
      - ./compose/grafana-datasource.yaml:/etc/grafana/provisioning/datasources/binlogd.yaml:ro
      - ./compose/grafana-dashboards.yaml:/etc/grafana/provisioning/dashboards/binlogd.yaml:ro
      - ../configs/dashboard.json:/etc/grafana/dashboards/binlogd.json:ro

volumes:
  mysql:
  etcd:
  nats:
  prometheus:
