"""Reads dbt projects.

A project is a `DbtManifest`, whether it comes from manifest.json (`manifest`) or from its files (`folder`).
`edits` compares two of them for `check`, model by model (`revisions`), with the files of each (`checkouts`).
`models` renders every variant of each model for `scan-sql`.
`semantic_import` turns the metrics of semantic_manifest.json into queries.
"""
