"""Which data to load and how. These dataclasses are the schemas of Hydra configs, so their fields have plain types."""

from dataclasses import dataclass, field
from typing import NamedTuple


class TextPreset(NamedTuple):
    """A way to turn text into features: the unit that is counted, whether words are stemmed, and the weighting."""

    unit: str
    stem: bool
    weighting: str


TEXT_PRESETS = {
    "stems": TextPreset(unit="word", stem=True, weighting="tfidf"),
    "ngrams": TextPreset(unit="characters", stem=False, weighting="tfidf"),
    "words": TextPreset(unit="word", stem=False, weighting="count"),
    "phrases": TextPreset(unit="word", stem=False, weighting="presence"),
}
# Fanta, Pulc and Holeňa (2019) name two presets after the data that they used them on: speech, and text on slides.
PRESET_ALIASES = {"audio": "stems", "ocr": "ngrams"}
PRESET_NAMES = (*TEXT_PRESETS, *PRESET_ALIASES)

COLUMN_TYPES = ("number", "category", "text", *PRESET_NAMES)
DECIMAL_MARKS = (".", ",")
# What may be done with the numbers in a text.
NUMBER_TREATMENTS = ("keep", "delete", "replace")
# Which way a larger value of a monotone column may move the answer, as the sign that `rulelens.extract` takes.
DIRECTIONS = {"up": 1, "down": -1}
SELECTION_METHODS = ("all", "fsen", "fsdt")
CLASSIFICATION = "classification"
REGRESSION = "regression"
TASKS = (CLASSIFICATION, REGRESSION)


def resolve_preset_alias(name: str) -> str:
    """Return the plain name of a text preset, and any other name unchanged."""
    return PRESET_ALIASES.get(name, name)


@dataclass
class FileSettings:
    """How a file is written. A setting that is None is worked out from the file.

    Parameters
    ----------
    separator : str, optional
        The character between the cells of a CSV file. A space also stands for a run of spaces and tabs.
    decimal : {".", ","}, optional
        The decimal mark.
    encoding : str
        The encoding of a text file.
    quote : str
        The character around the cells of a CSV file, or empty if quotes are ordinary characters.
    header_row : int, optional
        The row of column names, counted from 1. It is 0 if the file has none.
    sheet : str, optional
        The sheet of an Excel file.
    missing : list of str
        The cells that mark a missing value, besides the empty one.
    """

    separator: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8"
    quote: str = '"'
    header_row: int | None = None
    sheet: str | None = None
    missing: list[str] = field(default_factory=lambda: ["?"])


@dataclass
class TextSettings:
    """How text columns become features.

    Parameters
    ----------
    preset : {"stems", "ngrams", "words", "phrases"}
        TF-IDF of stemmed words, TF-IDF of character 1- to 3-grams, word counts, or the presence of words and short
        phrases. ``"audio"`` is another name for the first and ``"ocr"`` for the second.
    language : str
        The language of the Snowball stemmer, or its code.
    numbers : {"keep", "delete", "replace"}
        What to do with numbers. ``"replace"`` counts them all as one term.
    rare : {"replace", "delete"}
        What to do with rare and unseen terms. ``"replace"`` counts them all as one term.
    min_documents : int
        A term in fewer training texts is rare.
    stem : bool, optional
        Whether to stem words. By default, the preset decides.
    weighting : {"tfidf", "count", "presence"}, optional
        The features' values. By default, the preset decides.

    Examples
    --------
    >>> TextSettings(preset="ocr").preset
    'ngrams'
    """

    preset: str = "stems"
    language: str = "english"
    numbers: str = "keep"
    rare: str = "replace"
    min_documents: int = 3
    stem: bool | None = None
    weighting: str | None = None

    def __post_init__(self) -> None:
        # Runs record these settings and are grouped by them, so a preset must have one name there.
        self.preset = resolve_preset_alias(self.preset)


@dataclass
class DataSettings:
    """A data set, and the task to learn on it.

    Parameters
    ----------
    name : str, optional
        A data set of the catalogue. With a ``path``, it is only the name under which the data is reported.
    path : str, optional
        A data file or a folder.
    target : str, optional
        The column that holds the class or the number to predict.
    task : {"classification", "regression"}, optional
        Whether the target holds classes or numbers. It is needed only where the target's values allow both.
    group : str, optional
        Rows that share this column's value stay within one fold.
    weight : str, optional
        The column that says how much each row counts.
    predictions : list of str
        The columns that hold a model's saved answers: one, or one for each class.
    columns : list of str
        The only columns to learn from. By default, all are used.
    drop : list of str
        Columns to leave out.
    types : dict of str to str
        The type of some columns: ``"number"``, ``"category"``, ``"text"``, or a text preset.
    binary : bool
        Whether to learn the largest class against as many rows of the others.
    merge_below : int
        Classes of fewer rows are merged into one.
    file : FileSettings
        How the file is written.
    text : TextSettings
        How text columns become features.
    """

    name: str | None = None
    path: str | None = None
    target: str | None = None
    task: str | None = None
    group: str | None = None
    weight: str | None = None
    predictions: list[str] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    drop: list[str] = field(default_factory=list)
    types: dict[str, str] = field(default_factory=dict)
    binary: bool = False
    merge_below: int = 0
    file: FileSettings = field(default_factory=FileSettings)
    text: TextSettings = field(default_factory=TextSettings)

    def __post_init__(self) -> None:
        self.types = {column: resolve_preset_alias(name) for column, name in self.types.items()}

    @property
    def special_columns(self) -> list[str]:
        """The columns that have a role of their own, and so are no features."""
        return [name for name in (self.target, self.group, self.weight, *self.predictions) if name]


@dataclass
class SelectionSettings:
    """Which features to keep.

    Parameters
    ----------
    method : {"all", "fsen", "fsdt"}
        ``"fsen"`` selects by entropy: it keeps the ``k`` features with the best single splits. ``"fsdt"`` selects by
        a decision tree: it keeps the features that a fully grown tree uses more than ``k`` times.
    k : int
        The number that the method takes.

    Examples
    --------
    >>> SelectionSettings("fsen", 500).name
    'fsen_500'
    """

    method: str = "all"
    k: int = 0

    @property
    def name(self) -> str:
        """The name of the selection in configs and reports."""
        if self.method == "all":
            return self.method
        return f"{self.method}_{self.k}"
