"""Rocket League on RocketSim, batched over many arenas."""
