"""Task and result files, as people and other harnesses save them."""
