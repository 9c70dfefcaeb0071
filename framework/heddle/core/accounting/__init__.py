"""Who uses what, whose turn it is, and which limits apply."""
