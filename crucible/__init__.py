"""Crucible keeps only the changes that really improve an agent."""
