"""What makes one run of another: amendments, edits and merges."""
