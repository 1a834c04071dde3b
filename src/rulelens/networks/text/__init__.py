"""Models that read raw text. They are only ever asked about strings: the user's texts, and edits of them.

``adapter``       making a `Network` of such a model
``opening``       what each kind of model takes as raw text, and how it is called
``layout``        which columns hold text, and the form in which the model takes its rows
``scorers``       calling a function or an estimator, and reading its answers
``huggingface``   loading and calling a Hugging Face classifier
``model``         `TextModel`: asking in batches, once for each text, and past failures
``budget``        how many texts a model is asked about, and which of the user's
``features``      the schema of rows with text
``network``       `TextNetwork`: the model over encoded rows
``random_edits``  many random edits, from which rules learn
``nearest``       from an encoded row back to a text
``edits``         the smallest edit of one text that has or lacks given features
"""

from rulelens.networks.text.adapter import adapt, ask, remembering, takes_text
from rulelens.networks.text.features import text_schema
from rulelens.networks.text.model import TextModel
from rulelens.networks.text.network import TextNetwork

__all__ = ["TextModel", "TextNetwork", "adapt", "ask", "remembering", "takes_text", "text_schema"]
