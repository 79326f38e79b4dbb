"""What the user's messages do. `menu` lists the slash commands, and `dispatch` finds each one's function."""
