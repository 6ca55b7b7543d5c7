# Prometheus alert rules for a scrape job named railsight. They are for maintenance: the train follows the results.
groups:
  - name: railsight
    rules:
      - alert: RailsightDown
        expr: up{job="railsight"} == 0
        for: 15s
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.instance }} does not answer" }
      - alert: RailsightBlind
        expr: railsight_ready == 0
        for: 30s
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.instance }} does not see the track; /health gives the reason" }
      - alert: RailsightStageFailed
        expr: increase(railsight_errors_total[5m]) > 0
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.instance }} failed on a frame; see frame_failed in its log" }
      - alert: RailsightDegraded
        expr: railsight_degraded == 1
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.instance }} works with a fault; /health names it" }
      - alert: RailsightLosingInput
        expr: rate(railsight_dropped_total[5m]) + rate(railsight_lost_total[5m]) > 0.1 or rate(railsight_packets_lost_total[5m]) > 10
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.instance }} loses frames or packets" }
      - alert: RailsightSlow
        expr: histogram_quantile(0.99, rate(railsight_latency_seconds_bucket[5m])) > 0.1
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.instance }} takes over a frame to decide" }
      - alert: RailsightReloadRefused
        expr: increase(railsight_reloads_refused_total[15m]) > 0
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.instance }} refused new settings, and runs on the old ones" }
      - alert: RailsightIncidentLost
        expr: increase(railsight_incidents_lost_total[1h]) > 0
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.instance }} could not save an incident" }
      - alert: RailsightJournalIncomplete
        expr: increase(railsight_journal_results_lost_total[1h]) > 0
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.instance }} could not write all of its journal" }
