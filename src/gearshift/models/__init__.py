"""Which models exist and can be called: the registry, handles, live listings and gears."""
