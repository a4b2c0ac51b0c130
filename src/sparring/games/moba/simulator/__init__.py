"""A simulator of the MOBA. The protocol and the map are the real game's; most numbers of combat are its own."""
