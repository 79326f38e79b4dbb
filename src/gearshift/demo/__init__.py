"""A walkthrough that needs no key and no network: the real product, against the simulator."""
