"""Skills and command files: where they are found, and how their arguments are filled in."""
