"""Reads the dbt projects in a git clone, at any commit. None of their code is ever run.

`files` parses one file, and `projects` reads a commit. `models` finds the commit behind an edit to a SQL
model, and `history` that behind an edit to anything else.
"""
