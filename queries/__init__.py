"""Each question is answered here once. Slack, the command line and MCP only parse it and draw the result."""
