"""Stage two: from held-out losses to a choice."""
