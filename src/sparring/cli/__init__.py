"""Parses arguments, calls the library and prints. Each command has one file."""
