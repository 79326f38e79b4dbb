"""The text tool protocol, which gives tools to models that have no native ones."""
