"""Stage one: the best member of a class at each L."""
