"""The interactive terminal. It shows a session's events, and holds no routing or pricing logic.

`start` opens it. `chat` schedules what the user sends, `commands` runs it, and `conversation` holds the
session. They reach the user through `ui.Ui`, which `full` and `plain` implement, and `rendering` makes the
rows that both show.
"""
