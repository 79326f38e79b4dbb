"""Events, costs and settings as plain text. The command line and the terminal both say them this way."""
