"""The `run` command: from an input, through a model, to a file of results."""
