"""The two forms for text: a list of words with points for each class, and rules that say "mentions any of"."""
