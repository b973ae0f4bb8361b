"""Computing samples without storing them: plans, replays and graphs."""
