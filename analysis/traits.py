"""What routes, scope and snoozes can tell a finding by."""

FINDING_KINDS = ("change", "metric", "incident", "policy", "proxy", "leakage", "recall")
