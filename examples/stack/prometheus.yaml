otlp:
  promote_resource_attributes: [host.name]
storage:
  tsdb:
    # For points that a gateway held through an outage.
    out_of_order_time_window: 1d
rule_files: [alerts.yaml]
