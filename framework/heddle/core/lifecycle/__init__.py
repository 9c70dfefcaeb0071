"""A job's life, from its admission to its end."""
