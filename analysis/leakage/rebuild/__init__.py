"""Leakage in the data: each feature is rebuilt as of each decision, and a model is trained both ways."""
