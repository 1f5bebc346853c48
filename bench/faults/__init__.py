"""Real processes on PostgreSQL under seeded faults, judged by what Slack, DataHub and the ledger hold."""
