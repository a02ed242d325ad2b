# Alerting rules for Prometheus: name this file under rule_files. docs/audit.md describes the metrics.
# Every node of a Redis store reports the same storage and approvals, so those rules take the maximum of a job.
groups:
  - name: caddy-wpmcp
    rules:
      - alert: WpmcpStoreDown
        expr: caddy_wpmcp_store_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot use its store, so MCP endpoints answer 503."
          description: Caddy's log and `caddy wpmcp doctor` name the cause. The sites' pages are not affected.

      - alert: WpmcpCallsUnavailable
        expr: sum by (instance, reason) (rate(caddy_wpmcp_records_total{reason=~"store_down|store_lost|store_damaged|no_secret|wrong_secret|misconfigured"}[5m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} refuses calls with the reason {{ $labels.reason }}."
          description: Caddy's log names the cause. A full disk or a full Redis shows as store_down.

      - alert: WpmcpMemoryNearlyFull
        expr: avg_over_time(caddy_wpmcp_memory_used_bytes[10m]) / caddy_wpmcp_memory_limit_bytes > 0.8
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Calls on {{ $labels.instance }} hold {{ $value | humanizePercentage }} of the memory budget."
          description: Raise the global option `memory`, or add a node.

      - alert: WpmcpMemoryRefusals
        expr: rate(caddy_wpmcp_memory_refusals_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refuses calls for want of memory."
          description: The records with the reason memory_busy name the sites and connections.

      - alert: WpmcpSiteStorageNearlyFull
        expr: max by (job) (caddy_wpmcp_site_storage_fullest_ratio) > 0.8
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A site's storage is {{ $value | humanizePercentage }} full."
          description: Caddy's log names the site. Copies of changes older than 7 days make room by themselves; otherwise raise `site_storage`.

      - alert: WpmcpSiteStorageFull
        expr: sum by (job) (rate(caddy_wpmcp_records_total{reason="storage_full"}[15m])) > 0
        labels: {severity: critical}
        annotations:
          summary: Changes are refused because a site's storage is full.
          description: The records with the reason storage_full name the site and the user. Raise `site_storage`, and reload.

      - alert: WpmcpLogLinesDropped
        expr: increase(caddy_wpmcp_log_lines_dropped_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} drops log lines ({{ $labels.logger }})."
          description: A log writer is stalled or failing. The store still has the records, and `caddy wpmcp audit list` exports them.

      - alert: WpmcpEventsDropped
        expr: increase(caddy_wpmcp_events_dropped_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} drops {{ $labels.event }} events."
          description: A subscriber of Caddy's `events` option does not return.

      - alert: WpmcpApprovalWaiting
        expr: max by (job) (caddy_wpmcp_approvals_oldest_seconds) > 4 * 3600
        labels: {severity: info}
        annotations:
          summary: "A call has waited {{ $value | humanizeDuration }} for a person."
          description: It expires after 24 hours. The site's console lists it.
