"""From coefficients to functions."""
