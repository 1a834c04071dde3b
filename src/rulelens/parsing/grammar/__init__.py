"""From text to a syntax tree. The grammar is in docs/rules.md."""
