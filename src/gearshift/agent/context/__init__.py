"""What a model is sent: the prompt, instructions, skills and the history, and how that is kept short."""
