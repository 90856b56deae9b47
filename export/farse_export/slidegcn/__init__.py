"""What export needs to know of SlideGCN."""
