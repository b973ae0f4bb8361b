"""The checks that samples come out the same whenever they are computed."""
