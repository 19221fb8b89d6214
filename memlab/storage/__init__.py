"""SQLite: the file, its tables and its migrations."""
