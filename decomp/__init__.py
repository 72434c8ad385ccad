"""Nonparametric regression by shape decomposition."""
