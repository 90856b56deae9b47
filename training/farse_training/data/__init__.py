"""Data sets. `layouts` finds out which kind a folder is."""
