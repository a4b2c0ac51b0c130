"""Plays matches and turns them into chunks."""
