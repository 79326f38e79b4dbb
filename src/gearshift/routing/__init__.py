"""Which gear serves a turn: the router, policies, fallbacks and quotes."""
