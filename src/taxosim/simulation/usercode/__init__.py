"""Users' code and data files: how they are found, kept, compared and run."""
