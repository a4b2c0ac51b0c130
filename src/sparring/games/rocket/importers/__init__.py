"""Reads policies that other Rocket League tools trained."""
