"""Finds the code that users bring: in their modules, or in the running script or notebook."""
