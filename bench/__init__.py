"""midlane's benchmark. README.md describes the method."""
