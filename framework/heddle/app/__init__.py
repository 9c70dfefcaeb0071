"""Puts the parts together: a running scheduler, and the checks of a file that need more than one part."""
