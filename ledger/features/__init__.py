"""Each feature's own rows, and what else a decision on its findings checks or records."""
