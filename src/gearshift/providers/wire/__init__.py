"""One adapter for each wire protocol. Each is imported only when it is first used."""
