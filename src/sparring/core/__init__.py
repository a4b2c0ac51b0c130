"""The game interface, spaces, trajectories and errors. NumPy only."""
