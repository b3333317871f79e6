env: prod
source:
  url: mysql://binlogd@mysql.prod.example.com:3306
etcd:
  endpoints:
    - etcd-1.prod.example.com:2379
    - etcd-2.prod.example.com:2379
    - etcd-3.prod.example.com:2379
nats:
  url: nats://nats.prod.example.com:4222
  stream:
    max_age: 72h
log:
  format: json
