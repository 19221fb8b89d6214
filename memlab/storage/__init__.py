"""The SQLite file, and the formats that go into and come out of it."""
