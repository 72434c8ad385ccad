"""From what users hold to sorted, standardised arrays and their splits."""
