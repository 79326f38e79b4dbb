"""The providers and their wire protocols."""
