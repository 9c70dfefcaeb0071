"""Resources held for work that cannot start yet."""
