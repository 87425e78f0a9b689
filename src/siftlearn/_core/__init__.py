"""Machinery that every model family shares."""
