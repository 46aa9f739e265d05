"""What cltrace costs. Each module's `run()` gives rows of: what, measured, target."""
