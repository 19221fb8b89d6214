"""Readers and writers of the files that users bring and take away. None of them knows a `Memory`."""
