"""TorchCraft's protocol 30, between bytes and plain data."""
