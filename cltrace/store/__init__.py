"""SQLite, bundles and their migrations."""
