"""One adapter for each kind of model that users bring."""
