"""midlane's benchmark. docs/reference/performance.md describes the method."""
