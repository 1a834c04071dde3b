"""Where rules must not be trusted."""
