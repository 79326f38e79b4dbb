"""Which calls may go ahead, by rule, by default or after a question."""
