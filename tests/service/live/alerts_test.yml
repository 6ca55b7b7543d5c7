rule_files: [../../../examples/alerts.yml]
tests:
  - interval: 5s
    input_series:
      - { series: 'up{job="railsight", instance="cab"}', values: "1x100" }
      - { series: 'railsight_ready{job="railsight", instance="cab"}', values: "1x10 0x90" }
      - { series: 'railsight_errors_total{job="railsight", instance="cab"}', values: "0x40 1x60" }
    promql_expr_test:
      - { expr: 'count(ALERTS{alertstate="firing"})', eval_time: 45s, exp_samples: [] }
      - expr: 'count by (alertname) (ALERTS{alertstate="firing"})'
        eval_time: 5m
        exp_samples:
          - { labels: '{alertname="RailsightBlind"}', value: 1 }
          - { labels: '{alertname="RailsightStageFailed"}', value: 1 }
