"""Settings: their shape, where they come from, and what an untrusted folder may change."""
