"""Small tools that every other package uses, and that know nothing of rules or networks."""
