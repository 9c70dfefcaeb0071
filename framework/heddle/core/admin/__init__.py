"""Changes that operators make, and recovery from the store."""
