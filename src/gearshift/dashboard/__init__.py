"""A live, read-only page about every session of this user, served on loopback."""
