"""The Markdown files in which users instruct Gearshift, and the other agents whose files it reads."""
