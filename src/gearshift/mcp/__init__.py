"""`gearshift mcp`: Gearshift as tools for another agent, over the Model Context Protocol."""
