"""Networks, action distributions and policy files."""
