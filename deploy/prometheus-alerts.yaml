# Alerts for Tine's jobs. Add this file to `rule_files` in Prometheus's configuration.
# Every process of a cluster gives the whole job's metrics, so each rule merges them.
groups:
  - name: tine
    rules:
      - alert: TineJobDown
        expr: max by (tine_job) (tine_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.tine_job }} or one of its workers does not answer."
      - alert: TineBatchKeepsFailing
        expr: >
          max by (tine_job) (increase(tine_replays_total[5m])) > 0
          and max by (tine_job) (changes(tine_txid[5m])) == 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.tine_job }} replays a batch, and commits nothing."
      - alert: TineLagGrows
        expr: >
          sum by (tine_job, source) (
            max by (tine_job, source, topic, partition) (deriv(tine_lag_records[10m]))) > 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.tine_job }} falls behind on {{ $labels.source }}."
      - alert: TineSinkFails
        expr: max by (tine_job, sink) (increase(tine_sink_failures_total[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.tine_job }} cannot write to {{ $labels.sink }}."
      - alert: TineEventTimeStandsStill
        expr: >
          max by (tine_job, source) (changes(tine_watermark_seconds[15m])) == 0
          and max by (tine_job, source) (changes(tine_next_offset[15m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.tine_job }} reads {{ $labels.source }}, but closes no window."
      - alert: TineRecordsSetAside
        expr: >
          max by (tine_job, reason) (
            increase(tine_records_set_aside_total{reason!="tombstones"}[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.tine_job }} leaves out records that are {{ $labels.reason }}."
      - alert: TineStandbyIsBehind
        expr: max by (tine_job, worker) (tine_standby_behind_batches) > 1000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A takeover by {{ $labels.worker }} in {{ $labels.tine_job }} would be slow."
      # Three times the default of --savepoint-every.
      - alert: TineSavepointIsOld
        expr: min by (tine_job) (tine_savepoint_age_seconds) > 3 * 3600
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.tine_job }} has had no good savepoint for three hours."
