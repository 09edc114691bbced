"""A reader for each layout. Each takes a `Folder` and returns a `Reading`, which is empty unless it fits."""
