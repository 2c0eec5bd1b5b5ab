"""What `crucible init` writes."""
