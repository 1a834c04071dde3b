"""Why a row got its answer from the rules or from the model, and what would change it."""
