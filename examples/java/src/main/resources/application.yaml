spring:
  application.name: customer-totals
  datasource.url: jdbc:mysql://127.0.0.1:3306/reports
  sql.init.mode: always

binlogd:
  env: dev
  nats.url: nats://127.0.0.1:4222

management:
  endpoint.health.show-details: always
  endpoints.web.exposure.include: health, metrics
