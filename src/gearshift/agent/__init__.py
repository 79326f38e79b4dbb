"""Sessions, the loop, and the model tool."""
