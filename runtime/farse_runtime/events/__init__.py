"""Where events come from: files, pipes, cameras and generated scenes."""
