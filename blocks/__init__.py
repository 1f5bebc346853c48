"""Block Kit: values in, JSON out."""
