"""The MOBA that calls the trainer over HTTP."""
