"""Regression on one endogenous column, with instruments."""
