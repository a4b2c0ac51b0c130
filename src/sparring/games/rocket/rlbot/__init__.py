"""RLBot v5: exports a policy as a complete bot, trains on the real game, and stands in for its server."""
