"""Tree search with a policy and its value estimate, for `--search` and for AlphaZero's actors."""
