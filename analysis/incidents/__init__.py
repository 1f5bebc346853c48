"""Candidate incidents with their suspects, and the past incidents that a team imports."""
