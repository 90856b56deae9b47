"""What export needs to know of FARSE-CNN."""
