"""How large the noise is, where, and which rows share it."""
