"""Stage one for classes of functions of all columns together."""
