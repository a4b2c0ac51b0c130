"""The web view of runs and matches, and the small server that shows it."""
