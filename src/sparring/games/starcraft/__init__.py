"""StarCraft: Brood War micro battles."""
