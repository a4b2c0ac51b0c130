"""What a user's own code gives for a few fixed states. It is stored with weights, so that a later edit is noticed."""
