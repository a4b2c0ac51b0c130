"""Networks and policy files."""
