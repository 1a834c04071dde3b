"""Which data to load and how. Hydra takes these dataclasses as schemas, so their fields have plain types."""

from dataclasses import dataclass, field

# The unit, whether to stem, and the weighting.
PRESETS = {"audio": ("word", True, "tfidf"), "ocr": ("characters", False, "tfidf"), "words": ("word", False, "count")}
TYPES = ("number", "category", "text", *PRESETS)
NUMBERS = ("keep", "delete", "replace")


@dataclass
class FileSettings:
    """How a file is read; None is worked out from the file. ``header_row`` counts from 1, and 0 means no header."""

    separator: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8"
    quote: str = '"'
    header_row: int | None = None
    sheet: str | None = None
    missing: list[str] = field(default_factory=lambda: ["?"])


@dataclass
class TextSettings:
    """How text columns become features. ``stem`` and ``weighting`` override the preset.

    A term in fewer than ``min_documents`` training texts is rare, and is replaced by one token or deleted.
    """

    preset: str = "audio"
    language: str = "english"
    numbers: str = "keep"
    rare: str = "replace"
    min_documents: int = 3
    stem: bool | None = None
    weighting: str | None = None


@dataclass
class DataSettings:
    """A data set, by ``path`` or else by ``name``, and the task to learn on it."""

    name: str | None = None
    path: str | None = None
    target: str | None = None
    group: str | None = None
    columns: list[str] = field(default_factory=list)
    drop: list[str] = field(default_factory=list)
    types: dict[str, str] = field(default_factory=dict)
    binary: bool = False
    merge_below: int = 0
    file: FileSettings = field(default_factory=FileSettings)
    text: TextSettings = field(default_factory=TextSettings)


@dataclass
class SelectionSettings:
    """``fsen`` keeps the ``k`` best features, and ``fsdt`` those that a full tree uses more than ``k`` times."""

    method: str = "all"
    k: int = 0

    @property
    def name(self) -> str:
        """The paper's name, such as ``fsen_500``."""
        return self.method if self.method == "all" else f"{self.method}_{self.k}"
