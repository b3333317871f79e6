env: staging
source:
  url: mysql://binlogd@mysql.staging.example.com:3306
etcd:
  endpoints:
    - etcd-1.staging.example.com:2379
    - etcd-2.staging.example.com:2379
    - etcd-3.staging.example.com:2379
nats:
  url: nats://nats.staging.example.com:4222
  stream:
    max_age: 24h
log:
  format: json
