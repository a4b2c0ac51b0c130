"""Games that call the trainer over HTTP."""
