"""The search for an ordered list within budgets of rules, conditions and terms."""
