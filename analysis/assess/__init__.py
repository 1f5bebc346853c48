"""Turns observations into findings: one module for each kind."""
