"""What people do in Slack, and who may do it."""
