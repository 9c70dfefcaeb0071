"""Turns offers into launches and holds."""
