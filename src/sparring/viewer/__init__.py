"""Live matches, play by a person, and video."""
