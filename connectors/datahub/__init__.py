"""DataHub: its HTTP API and its metadata files."""
