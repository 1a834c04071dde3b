"""What an extractor may ask of a model, and the adapters that answer."""
