"""dbt: its manifests, its templates, and what differs between two states of a project."""
