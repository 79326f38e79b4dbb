"""The tools a model can call, and the permissions they run under."""
