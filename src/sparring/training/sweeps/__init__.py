"""Trains a grid of settings over several seeds, and compares the results."""
