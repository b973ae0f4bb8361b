"""Blocks in R. Each file has an R process of its own, which a runner starts and keeps."""
