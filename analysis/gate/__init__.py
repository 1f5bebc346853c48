"""Decides whether an edit may be merged."""
