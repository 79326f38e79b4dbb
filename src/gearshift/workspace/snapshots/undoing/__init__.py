"""Takes back what the journals hold, and removes them when their time is up."""
