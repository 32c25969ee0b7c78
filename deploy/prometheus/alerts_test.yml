# promtool test rules deploy/prometheus/alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: an old pending event alerts once for two relays, and not while paused
    interval: 1m
    input_series:
      - {series: 'outferry_oldest_pending_age_seconds{job="outferry", pipeline="orders", instance="a"}', values: 0+60x5 0}
      - {series: 'outferry_oldest_pending_age_seconds{job="outferry", pipeline="orders", instance="b"}', values: 0+59x5 0}
      - {series: 'outferry_oldest_retrying_age_seconds{job="outferry", pipeline="orders", instance="a"}', values: 0x6}
      - {series: 'outferry_oldest_pending_age_seconds{job="outferry", pipeline="resting", instance="a"}', values: 900x6}
      - {series: 'outferry_paused{job="outferry", pipeline="resting", instance="a"}', values: 1x6}
    alert_rule_test:
      - {eval_time: 3m, alertname: OutferryEventsLate}
      - eval_time: 5m
        alertname: OutferryEventsLate
        exp_alerts:
          - exp_labels: {severity: critical, job: outferry, pipeline: orders}
            exp_annotations:
              summary: "An event of orders has waited 5m 0s."
              runbook: docs/operations.md#outferryeventslate
      - {eval_time: 6m, alertname: OutferryEventsLate}

  - name: an old retrying event alerts too
    interval: 1m
    input_series:
      - {series: 'outferry_oldest_pending_age_seconds{job="outferry", pipeline="orders", instance="a"}', values: 0x5}
      - {series: 'outferry_oldest_retrying_age_seconds{job="outferry", pipeline="orders", instance="a"}', values: 0+60x5}
    alert_rule_test:
      - {eval_time: 3m, alertname: OutferryEventsLate}
      - eval_time: 4m
        alertname: OutferryEventsLate
        exp_alerts:
          - exp_labels: {severity: critical, job: outferry, pipeline: orders}
            exp_annotations:
              summary: "An event of orders has waited 4m 0s."
              runbook: docs/operations.md#outferryeventslate

  - name: an overdue scheduled event alerts, but not those that only wait
    interval: 1m
    input_series:
      - {series: 'outferry_scheduled_overdue_seconds{job="outferry", pipeline="orders", instance="a"}', values: 0+60x4 0}
      - {series: 'outferry_scheduled_overdue_seconds{job="outferry", pipeline="waiting", instance="a"}', values: 0.2x5}
    alert_rule_test:
      - {eval_time: 3m, alertname: OutferryScheduledEventsOverdue}
      - eval_time: 4m
        alertname: OutferryScheduledEventsOverdue
        exp_alerts:
          - exp_labels: {severity: critical, job: outferry, pipeline: orders}
            exp_annotations:
              summary: "A scheduled event of orders is 4m 0s overdue."
              runbook: docs/operations.md#outferryscheduledeventsoverdue
      - {eval_time: 5m, alertname: OutferryScheduledEventsOverdue}

  - name: a stall
    interval: 1m
    input_series:
      - {series: 'outferry_stalled{job="outferry", pipeline="orders", instance="a"}', values: 0 1 1 0}
    alert_rule_test:
      - {eval_time: 1m, alertname: OutferryStalled}
      - eval_time: 2m
        alertname: OutferryStalled
        exp_alerts:
          - exp_labels: {severity: critical, job: outferry, pipeline: orders}
            exp_annotations:
              summary: "orders has events to send, and none is moving."
              runbook: docs/operations.md#outferrystalled
      - {eval_time: 3m, alertname: OutferryStalled}

  - name: an outage alerts, but not a blip or a paused pipeline
    interval: 1m
    input_series:
      - {series: 'outferry_sink_up{job="outferry", pipeline="orders", instance="a"}', values: 0 1 0 0 1}
      - {series: 'outferry_sink_up{job="outferry", pipeline="resting", instance="a"}', values: 0x4}
      - {series: 'outferry_paused{job="outferry", pipeline="resting", instance="a"}', values: 1x4}
    alert_rule_test:
      - {eval_time: 2m, alertname: OutferrySinkDown}
      - eval_time: 3m
        alertname: OutferrySinkDown
        exp_alerts:
          - exp_labels: {severity: warning, job: outferry, pipeline: orders}
            exp_annotations:
              summary: "The sink of orders is unavailable."
              runbook: docs/operations.md#outferrysinkdown
      - {eval_time: 4m, alertname: OutferrySinkDown}

  - name: dead events alert until they are dealt with
    interval: 1m
    input_series:
      - {series: 'outferry_dead_events{job="outferry", pipeline="orders", instance="a"}', values: 0 2 2 0}
      - {series: 'outferry_dead_events{job="outferry", pipeline="orders", instance="b"}', values: 0 2 2 0}
    alert_rule_test:
      - {eval_time: 1m, alertname: OutferryDeadEvents}
      - eval_time: 2m
        alertname: OutferryDeadEvents
        exp_alerts:
          - exp_labels: {severity: critical, job: outferry, pipeline: orders}
            exp_annotations:
              summary: "orders has dead events: 2."
              runbook: docs/operations.md#outferrydeadevents
      - {eval_time: 3m, alertname: OutferryDeadEvents}

  - name: many refusals alert, but not a few, nor an outage
    interval: 1m
    input_series:
      - {series: 'outferry_failures_total{job="outferry", pipeline="orders", instance="a", outcome="failed"}', values: 0+10x15}
      - {series: 'outferry_published_events_total{job="outferry", pipeline="orders", instance="a"}', values: 0+100x15}
      - {series: 'outferry_failures_total{job="outferry", pipeline="mild", instance="a", outcome="failed"}', values: 0+1x15}
      - {series: 'outferry_failures_total{job="outferry", pipeline="mild", instance="a", outcome="unavailable"}', values: 0+500x15}
      - {series: 'outferry_published_events_total{job="outferry", pipeline="mild", instance="a"}', values: 0+100x15}
    alert_rule_test:
      - {eval_time: 9m, alertname: OutferrySendsFailing}
      - eval_time: 12m
        alertname: OutferrySendsFailing
        exp_alerts:
          - exp_labels: {severity: warning, job: outferry, pipeline: orders}
            exp_annotations:
              summary: "The sink of orders refuses more than one send for every 20 that it takes."
              runbook: docs/operations.md#outferrysendsfailing

  - name: a stale relay's memory of a leader hides nothing
    interval: 1m
    input_series:
      - {series: 'outferry_has_leader{job="outferry", pipeline="orders", instance="a"}', values: 1 0 0 1}
      - {series: 'outferry_sample_stale{job="outferry", pipeline="orders", instance="a"}', values: 0x3}
      - {series: 'outferry_has_leader{job="outferry", pipeline="orders", instance="b"}', values: 1x3}
      - {series: 'outferry_sample_stale{job="outferry", pipeline="orders", instance="b"}', values: 1x3}
    alert_rule_test:
      - {eval_time: 1m, alertname: OutferryNoLeader}
      - eval_time: 2m
        alertname: OutferryNoLeader
        exp_alerts:
          - exp_labels: {severity: critical, job: outferry, pipeline: orders}
            exp_annotations:
              summary: "No relay leads orders, or one of its shards."
              runbook: docs/operations.md#outferrynoleader
      - {eval_time: 3m, alertname: OutferryNoLeader}

  - name: stale figures
    interval: 1m
    input_series:
      - {series: 'outferry_sample_stale{job="outferry", pipeline="orders", instance="a"}', values: 0 1 1 0}
    alert_rule_test:
      - {eval_time: 1m, alertname: OutferryDatabaseUnreachable}
      - eval_time: 2m
        alertname: OutferryDatabaseUnreachable
        exp_alerts:
          - exp_labels: {severity: critical, job: outferry, pipeline: orders, instance: a}
            exp_annotations:
              summary: "a cannot read the status of orders."
              runbook: docs/operations.md#outferrydatabaseunreachable
      - {eval_time: 3m, alertname: OutferryDatabaseUnreachable}

  - name: a slot that grows past 4 GiB
    interval: 1m
    input_series:
      - {series: 'outferry_slot_retained_wal_bytes{job="outferry", pipeline="orders", instance="a"}', values: 0+1073741824x10 0}
    alert_rule_test:
      - {eval_time: 9m, alertname: OutferrySlotRetainsWal}
      - eval_time: 10m
        alertname: OutferrySlotRetainsWal
        exp_alerts:
          - exp_labels: {severity: critical, job: outferry, pipeline: orders}
            exp_annotations:
              summary: "The slot of orders keeps 10GiB of WAL."
              runbook: docs/operations.md#outferryslotretainswal
      - {eval_time: 11m, alertname: OutferrySlotRetainsWal}

  - name: a long pause
    interval: 1m
    input_series:
      - {series: 'outferry_paused{job="outferry", pipeline="orders", instance="a"}', values: 1x61 0}
    alert_rule_test:
      - {eval_time: 59m, alertname: OutferryLeftPaused}
      - eval_time: 61m
        alertname: OutferryLeftPaused
        exp_alerts:
          - exp_labels: {severity: warning, job: outferry, pipeline: orders}
            exp_annotations:
              summary: "orders has been paused for an hour."
              runbook: docs/operations.md#outferryleftpaused
      - {eval_time: 62m, alertname: OutferryLeftPaused}

  - name: the last relay going down alerts, and the first does not
    interval: 1m
    input_series:
      - {series: 'up{job="outferry", instance="a"}', values: 0x5}
      - {series: 'up{job="outferry", instance="b"}', values: 1 1 1 0 0 1}
      - {series: 'up{job="other", instance="c"}', values: 0x5}
    alert_rule_test:
      - {eval_time: 2m, alertname: OutferryRelaysDown}
      - eval_time: 4m
        alertname: OutferryRelaysDown
        exp_alerts:
          - exp_labels: {severity: critical, job: outferry}
            exp_annotations:
              summary: "No relay of outferry answers, so the other alerts are blind."
              runbook: docs/operations.md#outferryrelaysdown
      - {eval_time: 5m, alertname: OutferryRelaysDown}

  - name: relays that vanish from service discovery
    interval: 1m
    input_series:
      - {series: 'outferry_build_info{job="outferry", instance="a"}', values: 1 1 stale}
    alert_rule_test:
      - {eval_time: 1m, alertname: OutferryRelaysDown}
      - eval_time: 30m
        alertname: OutferryRelaysDown
        exp_alerts:
          - exp_labels: {severity: critical, job: outferry}
            exp_annotations:
              summary: "No relay of outferry answers, so the other alerts are blind."
              runbook: docs/operations.md#outferryrelaysdown

  - name: a list of tenants that keeps failing alerts, whatever its reason
    interval: 1m
    input_series:
      - {series: 'outferry_config_reload_failed{job="outferry", instance="a"}', values: 0x8}
      - {series: 'outferry_tenant_listing_failed{job="outferry", instance="a", reason="one"}', values: 1x2 stale}
      - {series: 'outferry_tenant_listing_failed{job="outferry", instance="a", reason="two"}', values: _x3 1x5}
    alert_rule_test:
      - {eval_time: 4m, alertname: OutferryConfigNotApplied}
      - eval_time: 6m
        alertname: OutferryConfigNotApplied
        exp_alerts:
          - exp_labels: {severity: warning, job: outferry, instance: a}
            exp_annotations:
              summary: "a has refused its config file or a list of tenants."
              runbook: docs/operations.md#outferryconfignotapplied
