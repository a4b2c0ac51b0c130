"""Faster CPU versions of torch's layers."""
