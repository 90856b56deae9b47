"""A reader for each file format. `events.reading` lists them by extension."""
