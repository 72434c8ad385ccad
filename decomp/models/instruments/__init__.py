"""Sums of terms whose columns may be endogenous, fitted to the moments of instruments."""
