"""Players that are not sparring's own networks, and the files that they come in."""
