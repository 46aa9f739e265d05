"""Opens any PATH, and gathers its facts for the diagnosis."""
