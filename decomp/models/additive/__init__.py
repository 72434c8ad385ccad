"""Fitting a sum of terms: penalties by restricted likelihood, classes by backfitting."""
