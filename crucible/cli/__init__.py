"""The `crucible` command. Each verb lives in its own module and is imported when it runs."""
