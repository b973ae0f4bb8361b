"""A run for other people and programs: flat files, a methods text and an archive."""
