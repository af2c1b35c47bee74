"""The parts of a trained model, and what it remembers of its training."""
