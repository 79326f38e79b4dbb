"""OpenTelemetry spans for tasks, calls and tools. The SDK is imported only when the user has set it up."""
