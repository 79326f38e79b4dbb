"""Which model serves a call, and the one gateway that every call passes through."""
