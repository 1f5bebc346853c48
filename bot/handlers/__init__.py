"""Each handler turns one kind of question from Slack into a query, and draws its result."""
