"""The interactive terminal. It shows a session's events, and holds no routing or pricing logic."""
