"""From trained weights to a checked bundle."""
