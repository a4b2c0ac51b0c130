"""All that a PLAYER argument can name, and what each is trusted with."""
