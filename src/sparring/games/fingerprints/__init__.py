"""Detects edits to a user's code. A fingerprint is that code's output for a few fixed states, stored with weights."""
