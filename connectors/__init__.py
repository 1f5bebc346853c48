"""The outside world: DataHub, Slack, warehouses and files."""
