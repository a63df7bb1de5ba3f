groups:
  - name: kimi-otel
    rules:
      - alert: KimiOtelSilent
        # Laptops sleep, so this allows for a long weekend. Shorten it for servers.
        # A machine that ended with `export --final` is not silent.
        expr: >-
          present_over_time(kimi_otel_wires[10d])
          unless present_over_time(kimi_otel_wires[4d])
          unless last_over_time(kimi_otel_finished[10d]) == 1
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.host_name }} has sent nothing for four days. Run `kimi-otel doctor` there."
      - alert: KimiOtelStuck
        expr: min_over_time(kimi_otel_queued{signal!="metrics"}[30m]) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.host_name }} cannot deliver its {{ $labels.signal }} to {{ $labels.destination }}. `kimi-otel status` says why."
      - alert: KimiOtelRefused
        expr: kimi_otel_refused > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.destination }} refused {{ $value }} {{ $labels.signal }} from {{ $labels.host_name }}. Fix the cause, then `kimi-otel resend`."
      - alert: KimiOtelFormatChanged
        # The second half is for release 0.1.0, which sends only that sign.
        expr: sum without (sign) (delta(kimi_otel_format_changes[1h])) > 2 or delta(kimi_otel_unread_steps[1h]) > 2
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.host_name }} has records that kimi-otel does not understand, so totals may be wrong. Upgrade it."
      - alert: KimiOtelDamaged
        # The count never falls by itself, so this fires for four days after it rises.
        expr: kimi_otel_set_aside > min_over_time(kimi_otel_set_aside[4d])
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.host_name }} has set aside {{ $value }} damaged rows of its state, which cannot be sent. Check its disk."
      - alert: KimiOtelOutdated
        # The pattern is of the versions that you no longer want. Release 0.1.0 sends none.
        expr: kimi_otel_wires unless ignoring (version) kimi_otel_build_info{version!~"0[.]1[.].*"}
        for: 1h
        labels: { severity: info }
        annotations:
          summary: "{{ $labels.host_name }} runs an old kimi-otel. Upgrade it, and restart the bridge."
      - alert: KimiOtelUnpriced
        expr: delta(kimi_otel_unpriced_calls[1h]) > 0
        labels: { severity: info }
        annotations:
          summary: "{{ $labels.host_name }} uses a model with no price. `kimi-otel doctor` names it."
  - name: spending
    interval: 5m
    rules:
      - alert: KimiCodeOverBudget
        # Dollars for each person in 30 days, under either `naming`. A person is an email, or else
        # a user id. Sum by `team_id` for a team's budget.
        expr: >-
          sum by (person) (label_replace(label_replace(
            label_replace(
              max_over_time(kimi_code_cost_usage_USD_total[30d]) - min_over_time(kimi_code_cost_usage_USD_total[30d]),
              "naming", "kimi-code", "", "")
            or (max_over_time(claude_code_cost_usage_USD_total{app_name="kimi-code"}[30d])
              - min_over_time(claude_code_cost_usage_USD_total{app_name="kimi-code"}[30d])),
            "person", "$1", "user_id", "(.+)"), "person", "$1", "user_email", "(.+)")
          ) > 500
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.person }} has used ${{ printf "%.0f" $value }} of Kimi Code in 30 days.'
      - alert: KimiCodeQuotaSpent
        expr: >-
          sum by (person) (label_replace(label_replace(
            increase(kimi_code_api_error_count_total{error_kind="quota"}[1h]) > 0
            or increase(claude_code_api_error_count_total{error_kind="quota"}[1h]) > 0,
            "person", "$1", "user_id", "(.+)"), "person", "$1", "user_email", "(.+)")
          )
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.person }} has reached a usage limit, or has no credit left."
