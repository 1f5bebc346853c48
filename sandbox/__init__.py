"""A local Slack and a local DataHub, for the demo and the tests."""
