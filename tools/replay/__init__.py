"""`omh replay` and `omh shrink`: sequences of operations as files."""
