"""The game interface, spaces, chunks and errors. NumPy only."""
