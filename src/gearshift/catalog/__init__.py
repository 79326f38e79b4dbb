"""What is known about models without asking a provider: prices, limits, capabilities and tiers."""
