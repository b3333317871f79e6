global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files:
  - /etc/prometheus/alerts.yaml

scrape_configs:
  - job_name: binlogd
    static_configs:
      - targets: ["binlogd-a:8470", "binlogd-b:8470"]
