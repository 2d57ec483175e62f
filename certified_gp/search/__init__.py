"""The search algorithm: validation, selectors, oracles and the one loop."""
