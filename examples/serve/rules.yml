# Queries across hosts, for the metrics of host.d.
groups:
  - name: fathom
    rules:
      # Which programs are started most, in the whole fleet.
      - record: program:fathom_execs:rate5m
        expr: sum by (program) (rate(fathom_execs_total[5m]))

      # The 99th percentile of disk latency, in microseconds: of the fleet, and of each host.
      - record: direction:fathom_disk_latency:p99
        expr: histogram_quantile(0.99, sum by (le, direction) (rate(fathom_disk_latency_bucket[5m])))
      - record: instance:fathom_disk_latency:p99
        expr: histogram_quantile(0.99, sum by (le, instance) (rate(fathom_disk_latency_bucket[5m])))

      # What Fathom costs each host, in CPUs.
      - record: instance:fathom_self_cpu_seconds:rate5m
        expr: rate(fathom_self_cpu_seconds_total[5m])

      - alert: FathomIsIncomplete
        expr: increase(fathom_self_drops_total[10m]) > 0 or increase(fathom_self_faults_total[10m]) > 0
        annotations:
          summary: "The figures of {{ $labels.instance }} leave something out: see journalctl -u fathom there."
      - alert: FathomIsNotTracing
        expr: up{job="fathom"} == 0 or fathom_self_tracing == 0 or fathom_self_age_seconds > 60
        for: 5m
      - alert: FathomReloadFailed
        expr: increase(fathom_self_failed_reloads_total[10m]) > 0
