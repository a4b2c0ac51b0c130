"""Losses and updates."""
