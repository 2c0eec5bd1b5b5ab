"""tau2-bench as a Crucible assay, with the GEODE runtime as the actor."""
