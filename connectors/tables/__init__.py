"""Reads tables as people save them: as typed columns, metric series, frames, scenarios or a backlog."""
