# Prometheus alert rules for binlogd. Scrape every replica, and leave binlogd's own env label in place.
# To get links, put the address of your copy of the manual before each runbook annotation.
groups:
  - name: binlogd
    rules:
      # An environment is remembered for a day. To have one watched for good, add: or absent(binlogd_build_info{env="prod"})
      - alert: BinlogdAbsent
        expr: |
          (group by (env) (last_over_time(binlogd_build_info[1d])) unless group by (env) (binlogd_build_info))
          or absent_over_time(binlogd_build_info[1d])
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: 'No replica of {{ or $labels.env "any environment" }} is being scraped.'
          runbook: docs/operate/runbook.md#binlogdabsent

      - alert: BinlogdNotStreaming
        expr: |
          max by (env) (binlogd_streaming) == 0
          unless max by (env) (binlogd_state{state=~"halted|disconnected|behind"}) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: 'No replica of {{ $labels.env }} is streaming.'
          runbook: docs/operate/runbook.md#binlogdnotstreaming

      # A halt that may be one replica's own, such as a refused login, moves with the lead, and scrapes can miss it meanwhile.
      - alert: BinlogdHalted
        expr: |
          max by (env) (binlogd_state{state="halted"}) == 1
          or (max by (env) (max_over_time(binlogd_state{state="halted"}[2m])) == 1
            unless max by (env) (binlogd_state{state=~"streaming|behind|disconnected"}) == 1)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.env }} has halted, and a person must act.'
          runbook: docs/operate/runbook.md#binlogdhalted

      - alert: BinlogdSourceBehind
        expr: max by (env) (binlogd_state{state="behind"}) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: 'The source of {{ $labels.env }} is a replica that is behind its primary.'
          runbook: docs/operate/runbook.md#binlogdsourcebehind

      # The leader's figure: a standby that cannot hear the leader only guesses.
      - alert: BinlogdLagging
        expr: |
          max by (env) (binlogd_lag_seconds and binlogd_leader == 1) > 60
          unless max by (env) (binlogd_state{state=~"halted|disconnected"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.env }} is {{ $value | humanizeDuration }} behind its source.'
          runbook: docs/operate/runbook.md#binlogdlagging

      - alert: BinlogdLeftDisconnected
        expr: max by (env) (binlogd_state{state="disconnected"}) == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.env }} has been disconnected for over an hour.'
          runbook: docs/operate/runbook.md#binlogdleftdisconnected

      - alert: BinlogdNoFailover
        expr: group by (env) (binlogd_leader == 1 and (binlogd_etcd_session == 0 or binlogd_etcd_full == 1))
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.env }} has no failover, since etcd is out of reach or full.'
          runbook: docs/operate/runbook.md#binlogdnofailover

      - alert: BinlogdSelectionsDiffer
        expr: count by (env) (group by (env, selection) (binlogd_selection_info)) > 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'The replicas of {{ $labels.env }} select different tables or operations.'
          runbook: docs/operate/runbook.md#binlogdselectionsdiffer

      - alert: BinlogdNoStandby
        expr: max by (env) (binlogd_state{state="standby"}) == 0 and max by (env) (binlogd_leader) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.env }} has no standby.'
          runbook: docs/operate/runbook.md#binlogdnostandby

      - alert: BinlogdSettingsDiffer
        expr: count by (env) (group by (env, settings) (binlogd_settings_info)) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: 'The replicas of {{ $labels.env }} have different settings.'
          runbook: docs/operate/runbook.md#binlogdsettingsdiffer

      # By age; by size, for a source that is purged by something other than its retention; or too late.
      - alert: BinlogdBinlogRunningOut
        expr: |
          group by (env) (
            (binlogd_lag_seconds / (binlogd_binlog_retention_seconds > 0) > 0.5 unless binlogd_binlog_unread_bytes == 0)
            or (binlogd_binlog_unread_bytes > 4 * binlogd_binlog_read_bytes and binlogd_lag_seconds > 300)
            or binlogd_binlog_unread_purged == 1
          )
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: 'The source of {{ $labels.env }} may soon purge binlog that is not yet published, or already has.'
          runbook: docs/operate/runbook.md#binlogdbinlogrunningout

      # A stream without an age limit that drops its oldest messages is meant to be full.
      - alert: BinlogdStreamNearlyFull
        expr: |
          max by (env) (
            (binlogd_stream_bytes / (binlogd_stream_max_bytes > 0) > 0.9 or binlogd_stream_messages / (binlogd_stream_max_messages > 0) > 0.9)
            and (binlogd_stream_max_age_seconds > 0 or binlogd_stream_discards_new == 1)
          )
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'The stream of {{ $labels.env }} is at {{ $value | humanizePercentage }} of its limit.'
          runbook: docs/operate/runbook.md#binlogdstreamnearlyfull

      # A new process often counts before its first scrape, which increase() alone would miss.
      - alert: BinlogdStreamReset
        expr: |
          group by (env) (
            increase(binlogd_stream_resets_total[1h]) > 0
            or (binlogd_stream_resets_total > 0 and time() - process_start_time_seconds < 3600)
          )
        labels: {severity: critical}
        annotations:
          summary: 'The stream of {{ $labels.env }} was purged, replaced or cut short.'
          runbook: docs/operate/runbook.md#binlogdstreamreset

      - alert: BinlogdTransactionMissed
        expr: |
          group by (env) (
            increase(binlogd_orphan_xa_commits_total[1h]) > 0
            or (binlogd_orphan_xa_commits_total > 0 and time() - process_start_time_seconds < 3600)
          )
        labels: {severity: warning}
        annotations:
          summary: 'An XA transaction that was prepared before the position of {{ $labels.env }} is not in the stream.'
          runbook: docs/operate/runbook.md#binlogdtransactionmissed

      - alert: BinlogdSnapshotFailed
        expr: max by (env) (binlogd_snapshot_failures_outstanding) > 0
        labels: {severity: warning}
        annotations:
          summary: 'A snapshot of {{ $labels.env }} has failed, so consumers may lack rows.'
          runbook: docs/operate/runbook.md#binlogdsnapshotfailed

      - alert: BinlogdConsumerStalled
        expr: max by (env, consumer) (binlogd_consumer_oldest_unread_age_seconds) > 600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'Consumer {{ $labels.consumer }} of {{ $labels.env }} has left an event unread for {{ $value | humanizeDuration }}.'
          runbook: docs/operate/runbook.md#binlogdconsumerstalled

      - alert: BinlogdConsumerLosingEvents
        expr: max by (env, consumer) (binlogd_consumer_retention_used_ratio) > 0.75
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: 'The stream of {{ $labels.env }} is about to drop events that consumer {{ $labels.consumer }} has not read.'
          runbook: docs/operate/runbook.md#binlogdconsumerlosingevents

      # A new leader needs a few measurements to find a loss again, which the look back spans.
      - alert: BinlogdConsumerLostEvents
        expr: max by (env, consumer) (max_over_time((binlogd_consumer_loss - binlogd_consumer_loss_accepted)[1m:15s])) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: 'The stream of {{ $labels.env }} no longer has messages that consumer {{ $labels.consumer }} had not read.'
          runbook: docs/operate/runbook.md#binlogdconsumerlostevents

      # Without these figures, the rules on the binlog, the stream and the consumers are silent.
      - alert: BinlogdNotMeasuring
        expr: max by (env, part) (binlogd_measured) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: 'The leader of {{ $labels.env }} cannot measure the {{ $labels.part }}.'
          runbook: docs/operate/runbook.md#binlogdnotmeasuring
