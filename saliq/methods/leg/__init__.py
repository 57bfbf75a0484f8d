"""LEG, the linearly estimated gradient."""
