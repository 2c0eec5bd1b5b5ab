"""A whole campaign on tau2 telecom with scripted models: `python -m crucible_tau2.demo`."""
