"""The one door to providers, where every call is checked against the budget and booked in the ledger."""
