"""Rules over English and Chinese text. No models and no state."""
