"""Each kind of model, as a task for the two-stage solver and a fitted result."""
