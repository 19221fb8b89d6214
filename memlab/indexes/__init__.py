"""The keyword and vector indexes of a scope. Both are caches, made from what is stored."""
