"""The real game's frames, commands and raw logs."""
