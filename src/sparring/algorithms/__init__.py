"""The learning algorithms. `registry.py` lists them, and nothing outside this folder tells them apart."""
