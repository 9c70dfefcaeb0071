"""Answers questions about the state, and changes nothing."""
