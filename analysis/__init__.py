"""The reasoning. No I/O; time is an argument."""
