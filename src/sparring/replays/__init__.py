"""Pictures of matches: their records, their file, and a run's shelf of them. Nothing here imports torch."""
