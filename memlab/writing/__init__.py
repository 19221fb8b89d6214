"""Everything that changes a memory: checking, analysing, storing, editing and erasing turns."""
