groups:
  - name: planstore
    rules:
      - alert: PlanstoreDown
        expr: absent(planstore_build_info)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No planstore server is being scraped.
          description: Runs cannot store or fetch plans. Look at the pods' events and last log line.

      # A 503 that asks its caller to wait for an import is no failure. Older servers do not count those.
      - alert: PlanstoreRequestsFailing
        expr: |
          (
            sum by (namespace, job) (rate(planstore_http_requests_total{status=~"5..", route!~"/healthz|/readyz"}[10m]))
              - (sum by (namespace, job) (rate(planstore_http_importing_total[10m])) or 0 * count by (namespace, job) (planstore_build_info))
          ) / sum by (namespace, job) (rate(planstore_http_requests_total{route!~"/healthz|/readyz"}[10m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: planstore fails {{ $value | humanizePercentage }} of requests.
          description: Each failed request has a log line at level ERROR with its cause.

      - alert: PlanstoreStoreFailing
        expr: |
          sum by (namespace, job, operation) (rate(planstore_store_calls_total{outcome=~"error|denied"}[5m]))
            / sum by (namespace, job, operation) (rate(planstore_store_calls_total[5m])) > 0.25
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: The store fails {{ $value | humanizePercentage }} of planstore's {{ $labels.operation }} calls.
          description: Run planstore doctor in a pod. It names the missing permission or setting.

      - alert: PlanstoreObjectUnreadable
        expr: sum by (namespace, job, reason) (increase(planstore_integrity_failures_total[15m])) > 0
        labels: {severity: critical}
        annotations:
          summary: planstore refused to serve an object that is {{ $labels.reason }}.
          description: The log names the object. Restore it, or configure the key that it was written with.

      - alert: PlanstoreVerifyFoundDamage
        expr: sum by (namespace, job, finding) (increase(planstore_verify_findings_total{finding!~"no-digest|unlisted"}[1d])) > 0
        labels: {severity: critical}
        annotations:
          summary: planstore verify has findings of the kind {{ $labels.finding }}.
          description: The job's output names each object. Restore it, or configure the key that it was written with.

      - alert: PlanstoreReviewsFailing
        expr: sum by (namespace, job, kind) (rate(planstore_reviews_total{outcome="error"}[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: The API server does not answer planstore's {{ $labels.kind }} reviews.
          description: New callers get 503, and the others once the review grace ends. Check the binding to system:auth-delegator and the way to the API server.

      - alert: PlanstoreSpoolNearlyFull
        expr: planstore_spool_bytes{medium="disk"} / planstore_spool_limit_bytes{medium="disk"} > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Uploads in transit take {{ $value | humanizePercentage }} of the spool.
          description: At the limit, large uploads get 503. Raise scratchSize or add replicas.

      - alert: PlanstoreCertificateExpiring
        expr: planstore_tls_certificate_expiry_timestamp_seconds - time() < 7 * 86400
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: planstore's certificate expires within a week.
          description: Renew it. If it was renewed, the log says why the new one was refused.

  # These need --layer-metrics. Every replica exports every layer, as of its own last pass. The
  # recording rules, whose order matters, reduce that to one series for each layer.
  - name: planstore-layers
    rules:
      - record: planstore:layer_pass_start
        expr: planstore_layer_pass_timestamp_seconds - planstore_layer_pass_duration_seconds

      # The replica to believe. There is none for up to 15 minutes after the one with the newest pass has gone.
      - record: planstore:layer_pass_start:newest
        expr: |
          topk by (namespace, job) (1, planstore:layer_pass_start)
            >= on (namespace, job) group_left () max by (namespace, job) (max_over_time(planstore:layer_pass_start[15m]))

      - record: planstore:layer_pass_awaited
        expr: |
          count by (namespace, job) (max_over_time(planstore:layer_pass_start[15m]))
            unless on (namespace, job) planstore:layer_pass_start:newest

      - record: planstore:layer_known
        expr: |
          max by (namespace, job, layer_namespace, layer) (planstore_layer_known and on (namespace, job, instance) planstore:layer_pass_start:newest)
            or (planstore:layer_known and on (namespace, job) planstore:layer_pass_awaited)

      # For these layers the rules below repeat their last value where there is no new one, so that
      # neither a restart nor an unreadable layer resolves an alert.
      - record: planstore:layer_held
        expr: planstore:layer_known == 0 or (planstore:layer_known and on (namespace, job) planstore:layer_pass_awaited)

      - record: planstore:layer_pending_destroys
        expr: |
          max by (namespace, job, layer_namespace, layer) (
            planstore_layer_pending_changes{action="destroy"}
            and on (namespace, job, instance) planstore:layer_pass_start:newest
          ) or (planstore:layer_pending_destroys and planstore:layer_held)

      - record: planstore:layer_drifted
        expr: |
          max by (namespace, job, layer_namespace, layer) (
            planstore_layer_drifted
            and on (namespace, job, instance) planstore:layer_pass_start:newest
          ) or (planstore:layer_drifted and planstore:layer_held)

      - record: planstore:layer_apply_failed
        expr: |
          max by (namespace, job, layer_namespace, layer) (
            (planstore_layer_last_apply_state{state=~"failed|lost"} or 0 * planstore_layer_last_apply_state{state!="unknown"})
            and on (namespace, job, instance) planstore:layer_pass_start:newest
          ) or (planstore:layer_apply_failed and planstore:layer_held)

      - record: planstore:layer_outdated
        expr: |
          max by (namespace, job, layer_namespace, layer) (
            planstore_layer_outdated
            and on (namespace, job, instance) planstore:layer_pass_start:newest
          ) or (planstore:layer_outdated and planstore:layer_held)

      - record: planstore:layer_awaiting_approval
        expr: |
          max by (namespace, job, layer_namespace, layer, page) (
            planstore_layer_awaiting_approval
            and on (namespace, job, instance) planstore:layer_pass_start:newest
          ) or ignoring (page) (planstore:layer_awaiting_approval and ignoring (page) planstore:layer_held)

      # Ages are as of the pass, so that they do not grow while passes fail.
      - record: planstore:layer_pending_seconds
        expr: |
          max by (namespace, job, layer_namespace, layer) (
            (
              planstore_layer_pending == 0
              or -planstore_layer_since_timestamp_seconds + on (namespace, job, instance) group_left () planstore_layer_pass_timestamp_seconds
                and planstore_layer_pending == 1
            )
            and on (namespace, job, instance) planstore:layer_pass_start:newest
          ) or (planstore:layer_pending_seconds and planstore:layer_held)

      # A layer with no plan counts as last planned in 1970.
      - record: planstore:layer_unplanned_seconds
        expr: |
          max by (namespace, job, layer_namespace, layer) (
            -(planstore_layer_last_plan_timestamp_seconds or 0 * (planstore_layer_known == 1))
              + on (namespace, job, instance) group_left () planstore_layer_pass_timestamp_seconds
            and on (namespace, job, instance) planstore:layer_pass_start:newest
          ) or (planstore:layer_unplanned_seconds and planstore:layer_held)

      # A new plan that also waits does not start the hour again: Burrito makes one every few minutes.
      - alert: PlanstoreLayerAwaitingApproval
        expr: planstore:layer_awaiting_approval == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: A plan of {{ $labels.layer_namespace }}/{{ $labels.layer }} has waited an hour for approval.
          description: Review it {{ with $labels.page }}at {{ . }} or {{ end }}with planstore show {{ $labels.layer_namespace }}/{{ $labels.layer }}, then approve or reject it.

      - alert: PlanstoreLayerDestroyPending
        expr: planstore:layer_pending_destroys > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The latest plan of {{ $labels.layer_namespace }}/{{ $labels.layer }} destroys {{ $value }} of its resources.
          description: Read it with planstore show {{ $labels.layer_namespace }}/{{ $labels.layer }} before it is applied.

      - alert: PlanstoreLayerChangesWaiting
        expr: planstore:layer_pending_seconds > 86400
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The same changes to {{ $labels.layer_namespace }}/{{ $labels.layer }} have been pending for over a day.
          description: Read them with planstore show {{ $labels.layer_namespace }}/{{ $labels.layer }}, then apply them or correct the code.

      # Drift does not start a new series of plans, so since cannot date it.
      - alert: PlanstoreLayerDrifted
        expr: planstore:layer_drifted == 1
        for: 1d
        labels: {severity: warning}
        annotations:
          summary: The resources of {{ $labels.layer_namespace }}/{{ $labels.layer }} have differed from its state for over a day.
          description: See what changed with planstore show {{ $labels.layer_namespace }}/{{ $labels.layer }}, then apply to accept it, or undo it.

      - alert: PlanstoreLayerApplyFailed
        expr: planstore:layer_apply_failed == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The last apply of {{ $labels.layer_namespace }}/{{ $labels.layer }} failed or was lost.
          description: It may be half done. Find the run with planstore ls {{ $labels.layer_namespace }}/{{ $labels.layer }}, and read its log.

      # The gauges of an outdated plan may well be zero, which no other alert would doubt.
      - alert: PlanstoreLayerOutdated
        expr: planstore:layer_outdated == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Something else may have been applied to {{ $labels.layer_namespace }}/{{ $labels.layer }} since its latest plan.
          description: See what with planstore history {{ $labels.layer_namespace }}/{{ $labels.layer }}, and plan again.

      - alert: PlanstoreLayerNotPlanning
        expr: planstore:layer_unplanned_seconds > 5 * 3600
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The layer {{ $labels.layer_namespace }}/{{ $labels.layer }} has stopped planning.
          description: Look at its runs with planstore ls {{ $labels.layer_namespace }}/{{ $labels.layer }}. If it is retired, remove it with planstore rm.

      - alert: PlanstoreLayerUnknown
        expr: planstore:layer_known == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: What is pending in {{ $labels.layer_namespace }}/{{ $labels.layer }} is not known.
          description: Its plan has errored or cannot be read, or its history is still being read. planstore status says which.

      - alert: PlanstoreLayerMetricsStale
        expr: |
          count by (namespace, job) (planstore_layer_pass_interval_seconds)
            unless on (namespace, job) time() - planstore_layer_pass_timestamp_seconds < 2 * planstore_layer_pass_interval_seconds + 600
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: No planstore replica has read the layers lately.
          description: The alerts about layers are out of date. The log says why it cannot read the layers.

      - alert: PlanstoreLayerMetricsTruncated
        expr: max by (namespace, job) (planstore_layer_pass_truncated) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Some layers have no metrics, and so no alerts.
          description: Raise --layer-metrics-limit, or remove retired layers.
