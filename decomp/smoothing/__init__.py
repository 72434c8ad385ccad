"""Penalised splines: their priors, tuned by restricted likelihood, and their jumps."""
