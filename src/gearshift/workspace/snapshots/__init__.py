"""What a task changed in the files, and how to take it back."""
