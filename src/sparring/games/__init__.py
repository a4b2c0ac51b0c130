"""One folder a game, and the adapters for games written against other libraries."""
