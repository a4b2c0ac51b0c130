"""Parses, calls and prints; one file a command."""
