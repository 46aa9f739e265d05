"""Output for a terminal, a module for each subject."""
