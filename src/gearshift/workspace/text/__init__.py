"""How the text in files is found, compared and changed."""
