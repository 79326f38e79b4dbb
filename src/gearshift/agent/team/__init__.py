"""Work that the lead hands to other models: workers, delegates and panels."""
