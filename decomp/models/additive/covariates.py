"""One term's column, and the fit of a class to partial residuals along it."""
