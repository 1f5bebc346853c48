"""The catalog at one moment: its assets, their URNs, which models serve, and what has gone missing."""
