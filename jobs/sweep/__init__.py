"""Reads DataHub into the mirror."""
