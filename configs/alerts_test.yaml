# Run with `make test-alerts`. In each case every environment but those expected must stay quiet.
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - name: one environment vanishes while another loses only a replica
    interval: 1m
    input_series:
      - {series: 'binlogd_build_info{env="gone", instance="a"}', values: 1x5 stale}
      - {series: 'binlogd_build_info{env="fine", instance="a"}', values: 1x5 stale}
      - {series: 'binlogd_build_info{env="fine", instance="b"}', values: 1x200}
    alert_rule_test:
      - {eval_time: 7m, alertname: BinlogdAbsent, exp_alerts: []}
      - eval_time: 9m
        alertname: BinlogdAbsent
        exp_alerts:
          - exp_labels: {env: gone, severity: critical}
            exp_annotations:
              summary: No replica of gone is being scraped.
              runbook: docs/operate/runbook.md#binlogdabsent
      - eval_time: 3h
        alertname: BinlogdAbsent
        exp_alerts:
          - exp_labels: {env: gone, severity: critical}
            exp_annotations:
              summary: No replica of gone is being scraped.
              runbook: docs/operate/runbook.md#binlogdabsent

  - name: nothing was ever scraped
    interval: 1m
    input_series:
      - {series: 'binlogd_leader{env="other", instance="a"}', values: 1x1}
    alert_rule_test:
      - eval_time: 3m
        alertname: BinlogdAbsent
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No replica of any environment is being scraped.
              runbook: docs/operate/runbook.md#binlogdabsent

  - name: nobody streams, and no other alert says why
    interval: 1m
    input_series:
      - {series: 'binlogd_streaming{env="down", instance="a"}', values: 0x10}
      - {series: 'binlogd_state{env="down", instance="a", state="halted"}', values: 0x10}
      - {series: 'binlogd_streaming{env="failover", instance="a"}', values: 1 0x9}
      - {series: 'binlogd_streaming{env="failover", instance="b"}', values: 0 0 1x8}
      - {series: 'binlogd_streaming{env="paused", instance="a"}', values: 0x10}
      - {series: 'binlogd_state{env="paused", instance="a", state="disconnected"}', values: 1x10}
      - {series: 'binlogd_streaming{env="halted", instance="a"}', values: 0x10}
      - {series: 'binlogd_state{env="halted", instance="a", state="halted"}', values: 1x10}
    alert_rule_test:
      - {eval_time: 1m, alertname: BinlogdNotStreaming, exp_alerts: []}
      - eval_time: 3m
        alertname: BinlogdNotStreaming
        exp_alerts:
          - exp_labels: {env: down, severity: critical}
            exp_annotations:
              summary: No replica of down is streaming.
              runbook: docs/operate/runbook.md#binlogdnotstreaming

  - name: a halt
    interval: 1m
    input_series:
      - {series: 'binlogd_state{env="bad", instance="a", state="halted"}', values: 0 1x3 0x5}
      - {series: 'binlogd_state{env="bad", instance="a", state="streaming"}', values: 1 0x3 1x5}
      - {series: 'binlogd_state{env="bad", instance="b", state="halted"}', values: 0x10}
      - {series: 'binlogd_state{env="fine", instance="a", state="streaming"}', values: 1x10}
    alert_rule_test:
      - eval_time: 3m
        alertname: BinlogdHalted
        exp_alerts:
          - exp_labels: {env: bad, severity: critical}
            exp_annotations:
              summary: bad has halted, and a person must act.
              runbook: docs/operate/runbook.md#binlogdhalted
      - {eval_time: 5m, alertname: BinlogdHalted, exp_alerts: []}

  - name: a halt that the replicas pass between them, and that every other scrape misses
    interval: 1m
    input_series:
      - {series: 'binlogd_state{env="bad", instance="a", state="halted"}', values: 1 0 0 0 1 0 0 0}
      - {series: 'binlogd_state{env="bad", instance="b", state="halted"}', values: 0 0 1 0 0 0 1 0}
    alert_rule_test:
      - eval_time: 5m
        alertname: BinlogdHalted
        exp_alerts:
          - exp_labels: {env: bad, severity: critical}
            exp_annotations:
              summary: bad has halted, and a person must act.
              runbook: docs/operate/runbook.md#binlogdhalted

  - name: only the leader's lag counts, unless it was stopped
    interval: 1m
    input_series:
      - {series: 'binlogd_lag_seconds{env="paused", instance="a"}', values: 90x10}
      - {series: 'binlogd_leader{env="paused", instance="a"}', values: 1x10}
      - {series: 'binlogd_state{env="paused", instance="a", state="disconnected"}', values: 1x10}
      - {series: 'binlogd_lag_seconds{env="slow", instance="a"}', values: 90x10}
      - {series: 'binlogd_leader{env="slow", instance="a"}', values: 1x10}
      - {series: 'binlogd_lag_seconds{env="fine", instance="a"}', values: 1x10}
      - {series: 'binlogd_leader{env="fine", instance="a"}', values: 1x10}
      - {series: 'binlogd_lag_seconds{env="fine", instance="b"}', values: 900x10}
      - {series: 'binlogd_leader{env="fine", instance="b"}', values: 0x10}
    alert_rule_test:
      - {eval_time: 4m, alertname: BinlogdLagging, exp_alerts: []}
      - eval_time: 6m
        alertname: BinlogdLagging
        exp_alerts:
          - exp_labels: {env: slow, severity: warning}
            exp_annotations:
              summary: slow is 1m 30s behind its source.
              runbook: docs/operate/runbook.md#binlogdlagging

  - name: a disconnect outlasts a failover
    interval: 1m
    input_series:
      - {series: 'binlogd_state{env="left", instance="a", state="disconnected"}', values: 1x30 stale}
      - {series: 'binlogd_state{env="left", instance="b", state="disconnected"}', values: 0x30 1x40}
      - {series: 'binlogd_state{env="brief", instance="a", state="disconnected"}', values: 1x30 0x40}
    alert_rule_test:
      - {eval_time: 59m, alertname: BinlogdLeftDisconnected, exp_alerts: []}
      - eval_time: 61m
        alertname: BinlogdLeftDisconnected
        exp_alerts:
          - exp_labels: {env: left, severity: warning}
            exp_annotations:
              summary: left has been disconnected for over an hour.
              runbook: docs/operate/runbook.md#binlogdleftdisconnected

  - name: a leader alone
    interval: 1m
    input_series:
      - {series: 'binlogd_state{env="alone", instance="a", state="standby"}', values: 0x20}
      - {series: 'binlogd_leader{env="alone", instance="a"}', values: 1x20}
      - {series: 'binlogd_state{env="pair", instance="a", state="standby"}', values: 0x20}
      - {series: 'binlogd_leader{env="pair", instance="a"}', values: 1x20}
      - {series: 'binlogd_state{env="pair", instance="b", state="standby"}', values: 1x20}
      - {series: 'binlogd_state{env="leaderless", instance="a", state="standby"}', values: 0x20}
      - {series: 'binlogd_leader{env="leaderless", instance="a"}', values: 0x20}
    alert_rule_test:
      - {eval_time: 9m, alertname: BinlogdNoStandby, exp_alerts: []}
      - eval_time: 11m
        alertname: BinlogdNoStandby
        exp_alerts:
          - exp_labels: {env: alone, severity: warning}
            exp_annotations:
              summary: alone has no standby.
              runbook: docs/operate/runbook.md#binlogdnostandby

  - name: the leader is without etcd, or etcd is full
    interval: 1m
    input_series:
      - {series: 'binlogd_leader{env="down", instance="a"}', values: 1x5}
      - {series: 'binlogd_etcd_session{env="down", instance="a"}', values: 1 0x4}
      - {series: 'binlogd_leader{env="full", instance="a"}', values: 1x5}
      - {series: 'binlogd_etcd_session{env="full", instance="a"}', values: 1x5}
      - {series: 'binlogd_etcd_full{env="full", instance="a"}', values: 0 1x4}
      - {series: 'binlogd_leader{env="standby", instance="a"}', values: 1x5}
      - {series: 'binlogd_etcd_full{env="standby", instance="a"}', values: 0x5}
      - {series: 'binlogd_etcd_session{env="standby", instance="a"}', values: 1x5}
      - {series: 'binlogd_leader{env="standby", instance="b"}', values: 0x5}
      - {series: 'binlogd_etcd_session{env="standby", instance="b"}', values: 0x5}
    alert_rule_test:
      - {eval_time: 1m, alertname: BinlogdNoFailover, exp_alerts: []}
      - eval_time: 3m
        alertname: BinlogdNoFailover
        exp_alerts:
          - exp_labels: {env: down, severity: critical}
            exp_annotations:
              summary: down has no failover, since etcd is out of reach or full.
              runbook: docs/operate/runbook.md#binlogdnofailover
          - exp_labels: {env: full, severity: critical}
            exp_annotations:
              summary: full has no failover, since etcd is out of reach or full.
              runbook: docs/operate/runbook.md#binlogdnofailover

  - name: selections differ for longer than a deploy
    interval: 1m
    input_series:
      - {series: 'binlogd_selection_info{env="split", instance="a", selection="x"}', values: 1x10}
      - {series: 'binlogd_selection_info{env="split", instance="b", selection="y"}', values: 1x10}
      - {series: 'binlogd_selection_info{env="deploy", instance="a", selection="x"}', values: 1x2 stale}
      - {series: 'binlogd_selection_info{env="deploy", instance="b", selection="y"}', values: 1x10}
    alert_rule_test:
      - eval_time: 6m
        alertname: BinlogdSelectionsDiffer
        exp_alerts:
          - exp_labels: {env: split, severity: warning}
            exp_annotations:
              summary: The replicas of split select different tables or operations.
              runbook: docs/operate/runbook.md#binlogdselectionsdiffer

  - name: settings differ for longer than a deploy
    interval: 1m
    input_series:
      - {series: 'binlogd_settings_info{env="split", instance="a", settings="x"}', values: 1x20}
      - {series: 'binlogd_settings_info{env="split", instance="b", settings="y"}', values: 1x20}
      - {series: 'binlogd_settings_info{env="deploy", instance="a", settings="x"}', values: 1x5 stale}
      - {series: 'binlogd_settings_info{env="deploy", instance="a", settings="y"}', values: 1x20}
      - {series: 'binlogd_settings_info{env="deploy", instance="b", settings="y"}', values: 1x20}
    alert_rule_test:
      - {eval_time: 14m, alertname: BinlogdSettingsDiffer, exp_alerts: []}
      - eval_time: 16m
        alertname: BinlogdSettingsDiffer
        exp_alerts:
          - exp_labels: {env: split, severity: warning}
            exp_annotations:
              summary: The replicas of split have different settings.
              runbook: docs/operate/runbook.md#binlogdsettingsdiffer

  - name: the binlog runs out
    interval: 1m
    input_series:
      - {series: 'binlogd_lag_seconds{env="age", instance="a"}', values: 2000x5}
      - {series: 'binlogd_binlog_retention_seconds{env="age", instance="a"}', values: 3600x5}
      - {series: 'binlogd_binlog_read_bytes{env="age", instance="a"}', values: 900x5}
      - {series: 'binlogd_binlog_unread_bytes{env="age", instance="a"}', values: 100x5}
      - {series: 'binlogd_binlog_unread_purged{env="age", instance="a"}', values: 0x5}
      - {series: 'binlogd_lag_seconds{env="unplaced", instance="a"}', values: 2000x5}
      - {series: 'binlogd_binlog_retention_seconds{env="unplaced", instance="a"}', values: 3600x5}
      - {series: 'binlogd_binlog_unread_purged{env="unplaced", instance="a"}', values: 0x5}
      - {series: 'binlogd_lag_seconds{env="size", instance="a"}', values: 600x5}
      - {series: 'binlogd_binlog_retention_seconds{env="size", instance="a"}', values: 0x5}
      - {series: 'binlogd_binlog_read_bytes{env="size", instance="a"}', values: 100x5}
      - {series: 'binlogd_binlog_unread_bytes{env="size", instance="a"}', values: 900x5}
      - {series: 'binlogd_binlog_unread_purged{env="size", instance="a"}', values: 0x5}
      - {series: 'binlogd_lag_seconds{env="purged", instance="a"}', values: 10x5}
      - {series: 'binlogd_binlog_retention_seconds{env="purged", instance="a"}', values: 0x5}
      - {series: 'binlogd_binlog_unread_purged{env="purged", instance="a"}', values: 1x5}
      - {series: 'binlogd_lag_seconds{env="idle", instance="a"}', values: 2000x5}
      - {series: 'binlogd_binlog_retention_seconds{env="idle", instance="a"}', values: 3600x5}
      - {series: 'binlogd_binlog_read_bytes{env="idle", instance="a"}', values: 900x5}
      - {series: 'binlogd_binlog_unread_bytes{env="idle", instance="a"}', values: 0x5}
      - {series: 'binlogd_binlog_unread_purged{env="idle", instance="a"}', values: 0x5}
      - {series: 'binlogd_lag_seconds{env="burst", instance="a"}', values: 5x5}
      - {series: 'binlogd_binlog_retention_seconds{env="burst", instance="a"}', values: 3600x5}
      - {series: 'binlogd_binlog_read_bytes{env="burst", instance="a"}', values: 100x5}
      - {series: 'binlogd_binlog_unread_bytes{env="burst", instance="a"}', values: 900x5}
      - {series: 'binlogd_binlog_unread_purged{env="burst", instance="a"}', values: 0x5}
      - {series: 'binlogd_lag_seconds{env="unlimited", instance="a"}', values: 9000x5}
      - {series: 'binlogd_binlog_retention_seconds{env="unlimited", instance="a"}', values: 0x5}
      - {series: 'binlogd_binlog_read_bytes{env="unlimited", instance="a"}', values: 900x5}
      - {series: 'binlogd_binlog_unread_bytes{env="unlimited", instance="a"}', values: 100x5}
      - {series: 'binlogd_binlog_unread_purged{env="unlimited", instance="a"}', values: 0x5}
    alert_rule_test:
      - {eval_time: 1m, alertname: BinlogdBinlogRunningOut, exp_alerts: []}
      - eval_time: 3m
        alertname: BinlogdBinlogRunningOut
        exp_alerts:
          - exp_labels: {env: age, severity: critical}
            exp_annotations:
              summary: The source of age may soon purge binlog that is not yet published, or already has.
              runbook: docs/operate/runbook.md#binlogdbinlogrunningout
          - exp_labels: {env: unplaced, severity: critical}
            exp_annotations:
              summary: The source of unplaced may soon purge binlog that is not yet published, or already has.
              runbook: docs/operate/runbook.md#binlogdbinlogrunningout
          - exp_labels: {env: size, severity: critical}
            exp_annotations:
              summary: The source of size may soon purge binlog that is not yet published, or already has.
              runbook: docs/operate/runbook.md#binlogdbinlogrunningout
          - exp_labels: {env: purged, severity: critical}
            exp_annotations:
              summary: The source of purged may soon purge binlog that is not yet published, or already has.
              runbook: docs/operate/runbook.md#binlogdbinlogrunningout

  - name: a stream fills
    interval: 1m
    input_series:
      - {series: 'binlogd_stream_bytes{env="bytes", instance="a"}', values: 95x10}
      - {series: 'binlogd_stream_max_bytes{env="bytes", instance="a"}', values: 100x10}
      - {series: 'binlogd_stream_messages{env="bytes", instance="a"}', values: 5x10}
      - {series: 'binlogd_stream_max_messages{env="bytes", instance="a"}', values: 0x10}
      - {series: 'binlogd_stream_max_age_seconds{env="bytes", instance="a"}', values: 3600x10}
      - {series: 'binlogd_stream_discards_new{env="bytes", instance="a"}', values: 0x10}
      - {series: 'binlogd_stream_bytes{env="refusing", instance="a"}', values: 5x10}
      - {series: 'binlogd_stream_max_bytes{env="refusing", instance="a"}', values: 0x10}
      - {series: 'binlogd_stream_messages{env="refusing", instance="a"}', values: 95x10}
      - {series: 'binlogd_stream_max_messages{env="refusing", instance="a"}', values: 100x10}
      - {series: 'binlogd_stream_max_age_seconds{env="refusing", instance="a"}', values: 0x10}
      - {series: 'binlogd_stream_discards_new{env="refusing", instance="a"}', values: 1x10}
      - {series: 'binlogd_stream_bytes{env="ring", instance="a"}', values: 99x10}
      - {series: 'binlogd_stream_max_bytes{env="ring", instance="a"}', values: 100x10}
      - {series: 'binlogd_stream_messages{env="ring", instance="a"}', values: 5x10}
      - {series: 'binlogd_stream_max_messages{env="ring", instance="a"}', values: 0x10}
      - {series: 'binlogd_stream_max_age_seconds{env="ring", instance="a"}', values: 0x10}
      - {series: 'binlogd_stream_discards_new{env="ring", instance="a"}', values: 0x10}
      - {series: 'binlogd_stream_bytes{env="roomy", instance="a"}', values: 50x10}
      - {series: 'binlogd_stream_max_bytes{env="roomy", instance="a"}', values: 100x10}
      - {series: 'binlogd_stream_messages{env="roomy", instance="a"}', values: 5x10}
      - {series: 'binlogd_stream_max_messages{env="roomy", instance="a"}', values: 0x10}
      - {series: 'binlogd_stream_max_age_seconds{env="roomy", instance="a"}', values: 3600x10}
      - {series: 'binlogd_stream_discards_new{env="roomy", instance="a"}', values: 0x10}
      - {series: 'binlogd_stream_bytes{env="unlimited", instance="a"}', values: 95x10}
      - {series: 'binlogd_stream_max_bytes{env="unlimited", instance="a"}', values: 0x10}
      - {series: 'binlogd_stream_messages{env="unlimited", instance="a"}', values: 5x10}
      - {series: 'binlogd_stream_max_messages{env="unlimited", instance="a"}', values: 0x10}
      - {series: 'binlogd_stream_max_age_seconds{env="unlimited", instance="a"}', values: 3600x10}
      - {series: 'binlogd_stream_discards_new{env="unlimited", instance="a"}', values: 0x10}
    alert_rule_test:
      - {eval_time: 4m, alertname: BinlogdStreamNearlyFull, exp_alerts: []}
      - eval_time: 6m
        alertname: BinlogdStreamNearlyFull
        exp_alerts:
          - exp_labels: {env: bytes, severity: warning}
            exp_annotations:
              summary: The stream of bytes is at 95% of its limit.
              runbook: docs/operate/runbook.md#binlogdstreamnearlyfull
          - exp_labels: {env: refusing, severity: warning}
            exp_annotations:
              summary: The stream of refusing is at 95% of its limit.
              runbook: docs/operate/runbook.md#binlogdstreamnearlyfull

  - name: stream_resets_total rises, also before the first scrape of a new process
    interval: 1m
    input_series:
      - {series: 'binlogd_stream_resets_total{env="running", instance="a"}', values: 0x99 1x100}
      - {series: 'process_start_time_seconds{env="running", instance="a"}', values: 0x200}
      - {series: 'binlogd_stream_resets_total{env="new", instance="a"}', values: _x100 1x100}
      - {series: 'process_start_time_seconds{env="new", instance="a"}', values: _x100 5990x100}
      - {series: 'binlogd_stream_resets_total{env="restarted", instance="a"}', values: 1x200}
      - {series: 'process_start_time_seconds{env="restarted", instance="a"}', values: 0x99 5990x100}
      - {series: 'binlogd_stream_resets_total{env="clean", instance="a"}', values: 1x99 0x100}
      - {series: 'process_start_time_seconds{env="clean", instance="a"}', values: 0x99 5990x100}
    alert_rule_test:
      - {eval_time: 90m, alertname: BinlogdStreamReset, exp_alerts: []}
      - eval_time: 101m
        alertname: BinlogdStreamReset
        exp_alerts:
          - exp_labels: {env: running, severity: critical}
            exp_annotations:
              summary: The stream of running was purged, replaced or cut short.
              runbook: docs/operate/runbook.md#binlogdstreamreset
          - exp_labels: {env: new, severity: critical}
            exp_annotations:
              summary: The stream of new was purged, replaced or cut short.
              runbook: docs/operate/runbook.md#binlogdstreamreset
          - exp_labels: {env: restarted, severity: critical}
            exp_annotations:
              summary: The stream of restarted was purged, replaced or cut short.
              runbook: docs/operate/runbook.md#binlogdstreamreset
      - {eval_time: 170m, alertname: BinlogdStreamReset, exp_alerts: []}

  - name: orphan_xa_commits_total rises, also before the first scrape of a new process
    interval: 1m
    input_series:
      - {series: 'binlogd_orphan_xa_commits_total{env="running", instance="a"}', values: 0x99 1x100}
      - {series: 'process_start_time_seconds{env="running", instance="a"}', values: 0x200}
      - {series: 'binlogd_orphan_xa_commits_total{env="new", instance="a"}', values: _x100 1x100}
      - {series: 'process_start_time_seconds{env="new", instance="a"}', values: _x100 5990x100}
      - {series: 'binlogd_orphan_xa_commits_total{env="restarted", instance="a"}', values: 1x200}
      - {series: 'process_start_time_seconds{env="restarted", instance="a"}', values: 0x99 5990x100}
      - {series: 'binlogd_orphan_xa_commits_total{env="clean", instance="a"}', values: 1x99 0x100}
      - {series: 'process_start_time_seconds{env="clean", instance="a"}', values: 0x99 5990x100}
    alert_rule_test:
      - {eval_time: 90m, alertname: BinlogdTransactionMissed, exp_alerts: []}
      - eval_time: 101m
        alertname: BinlogdTransactionMissed
        exp_alerts:
          - exp_labels: {env: running, severity: warning}
            exp_annotations:
              summary: An XA transaction that was prepared before the position of running is not in the stream.
              runbook: docs/operate/runbook.md#binlogdtransactionmissed
          - exp_labels: {env: new, severity: warning}
            exp_annotations:
              summary: An XA transaction that was prepared before the position of new is not in the stream.
              runbook: docs/operate/runbook.md#binlogdtransactionmissed
          - exp_labels: {env: restarted, severity: warning}
            exp_annotations:
              summary: An XA transaction that was prepared before the position of restarted is not in the stream.
              runbook: docs/operate/runbook.md#binlogdtransactionmissed
      - {eval_time: 170m, alertname: BinlogdTransactionMissed, exp_alerts: []}

  - name: a consumer stalls across a failover
    interval: 1m
    input_series:
      - {series: 'binlogd_consumer_oldest_unread_age_seconds{env="prod", instance="a", consumer="search"}', values: 660+60x2 stale}
      - {series: 'binlogd_consumer_oldest_unread_age_seconds{env="prod", instance="b", consumer="search"}', values: _x3 840+60x7}
      - {series: 'binlogd_consumer_oldest_unread_age_seconds{env="prod", instance="a", consumer="cache"}', values: 3x10}
    alert_rule_test:
      - {eval_time: 4m, alertname: BinlogdConsumerStalled, exp_alerts: []}
      - eval_time: 6m
        alertname: BinlogdConsumerStalled
        exp_alerts:
          - exp_labels: {env: prod, consumer: search, severity: warning}
            exp_annotations:
              summary: Consumer search of prod has left an event unread for 17m 0s.
              runbook: docs/operate/runbook.md#binlogdconsumerstalled

  - name: a consumer nears the end of retention
    interval: 1m
    input_series:
      - {series: 'binlogd_consumer_retention_used_ratio{env="prod", instance="a", consumer="search"}', values: 0.5 0.7 0.8x5}
      - {series: 'binlogd_consumer_retention_used_ratio{env="prod", instance="a", consumer="cache"}', values: 0.1x7}
    alert_rule_test:
      - {eval_time: 1m, alertname: BinlogdConsumerLosingEvents, exp_alerts: []}
      - eval_time: 4m
        alertname: BinlogdConsumerLosingEvents
        exp_alerts:
          - exp_labels: {env: prod, consumer: search, severity: critical}
            exp_annotations:
              summary: The stream of prod is about to drop events that consumer search has not read.
              runbook: docs/operate/runbook.md#binlogdconsumerlosingevents

  - name: a consumer has lost events, across a failover and until its program accepts that
    interval: 30s
    input_series:
      - {series: 'binlogd_consumer_loss{env="prod", instance="a", consumer="search"}', values: 0 1x6 stale}
      - {series: 'binlogd_consumer_loss_accepted{env="prod", instance="a", consumer="search"}', values: 0x7 stale}
      - {series: 'binlogd_consumer_loss{env="prod", instance="b", consumer="search"}', values: _x8 0 1x11}
      - {series: 'binlogd_consumer_loss_accepted{env="prod", instance="b", consumer="search"}', values: _x8 0x3 1x8}
      - {series: 'binlogd_consumer_loss{env="prod", instance="a", consumer="cache"}', values: 0 1x19}
      - {series: 'binlogd_consumer_loss_accepted{env="prod", instance="a", consumer="cache"}', values: 0 0 1x18}
      - {series: 'binlogd_consumer_loss{env="prod", instance="a", consumer="billing"}', values: 0x20}
      - {series: 'binlogd_consumer_loss_accepted{env="prod", instance="a", consumer="billing"}', values: 0x20}
    alert_rule_test:
      - {eval_time: 2m, alertname: BinlogdConsumerLostEvents, exp_alerts: []}
      - eval_time: 3m
        alertname: BinlogdConsumerLostEvents
        exp_alerts: &lost
          - exp_labels: {env: prod, consumer: search, severity: critical}
            exp_annotations:
              summary: The stream of prod no longer has messages that consumer search had not read.
              runbook: docs/operate/runbook.md#binlogdconsumerlostevents
      - {eval_time: 4m, alertname: BinlogdConsumerLostEvents, exp_alerts: *lost}
      - {eval_time: 5m, alertname: BinlogdConsumerLostEvents, exp_alerts: *lost}
      - {eval_time: 8m, alertname: BinlogdConsumerLostEvents, exp_alerts: []}

  - name: a measurement keeps failing
    interval: 1m
    input_series:
      - {series: 'binlogd_measured{env="prod", instance="a", part="consumers"}', values: 0x20}
      - {series: 'binlogd_measured{env="prod", instance="a", part="binlog"}', values: 0x5 1x15}
    alert_rule_test:
      - {eval_time: 14m, alertname: BinlogdNotMeasuring, exp_alerts: []}
      - eval_time: 16m
        alertname: BinlogdNotMeasuring
        exp_alerts:
          - exp_labels: {env: prod, part: consumers, severity: warning}
            exp_annotations:
              summary: The leader of prod cannot measure the consumers.
              runbook: docs/operate/runbook.md#binlogdnotmeasuring

  - name: a source that is behind its primary
    interval: 1m
    input_series:
      - {series: 'binlogd_streaming{env="prod", instance="a"}', values: 1 0x9}
      - {series: 'binlogd_state{env="prod", instance="a", state="behind"}', values: 0 1x9}
    alert_rule_test:
      - {eval_time: 2m, alertname: BinlogdSourceBehind, exp_alerts: []}
      - {eval_time: 5m, alertname: BinlogdNotStreaming, exp_alerts: []}
      - eval_time: 4m
        alertname: BinlogdSourceBehind
        exp_alerts:
          - exp_labels: {env: prod, severity: critical}
            exp_annotations:
              summary: The source of prod is a replica that is behind its primary.
              runbook: docs/operate/runbook.md#binlogdsourcebehind

  - name: a failed snapshot, until it is made up for
    interval: 1m
    input_series:
      - {series: 'binlogd_snapshot_failures_outstanding{env="prod", instance="a"}', values: 0 1 1 0}
    alert_rule_test:
      - eval_time: 2m
        alertname: BinlogdSnapshotFailed
        exp_alerts:
          - exp_labels: {env: prod, severity: warning}
            exp_annotations:
              summary: A snapshot of prod has failed, so consumers may lack rows.
              runbook: docs/operate/runbook.md#binlogdsnapshotfailed
      - {eval_time: 3m, alertname: BinlogdSnapshotFailed, exp_alerts: []}
