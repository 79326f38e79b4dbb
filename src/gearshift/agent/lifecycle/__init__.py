"""A session from opening to closing: running its tasks, and going back on them."""
