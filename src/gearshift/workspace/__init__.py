"""The user's files and the commands run among them: permissions, the sandbox and snapshots."""
