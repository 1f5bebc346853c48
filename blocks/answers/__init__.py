"""Replies to questions."""
