"""The recall pipeline: candidates, signals, fusion, reranker, gate and packing."""
