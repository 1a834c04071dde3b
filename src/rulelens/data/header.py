"""Find the header among a file's first rows, and match column names."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from rulelens.errors import InputError, some

HEAD_ROWS = 50


def folded(text: str) -> str:
    """Return a name or value without the differences that people overlook."""
    return unicodedata.normalize("NFKC", text).strip().casefold()


class Names:
    """Looks columns up by their exact name, or else in any letter case."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = dict.fromkeys(names)
        self._alike: dict[str, list[str]] = {}
        for name in self._names:
            self._alike.setdefault(folded(name), []).append(name)

    def get(self, name: str) -> str | None:
        """Return the one column that the name can mean, if there is one."""
        alike = [name] if name in self._names else self._alike.get(folded(name), [])
        return alike[0] if len(alike) == 1 else None

    def find(self, name: str, role: str) -> str:
        """Return the column that the name means; ``role`` says who asks for it."""
        if (found := self.get(name)) is None:
            raise InputError(
                f"there is no column {name!r} ({role}); the columns are {some(self._names, 20)}. "
                "If that is not the header, give --header-row or --separator"
            )
        return found


def find_header(rows: Sequence[Sequence[str]], given: int | None, expected: Collection[str]) -> tuple[int, list[str]]:
    """Return how many rows lie above the data, and the column names; an unnamed column has an empty one.

    The header is the first row that is mostly filled, or better one that also holds an ``expected`` name.
    """
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    if not any(filled):
        raise InputError("the file is empty")
    if given == 0:
        return 0, [f"x{index}" for index in range(max(map(len, rows)))]
    if given is not None and not 0 < given <= len(rows):
        raise InputError(f"--header-row is {given}, but the file has {len(rows)} rows")
    wanted, half = set(map(folded, expected)), max(filled) / 2
    full = [index for index, count in enumerate(filled) if count > half]
    hits = [
        len(wanted.intersection(map(folded, row))) if count >= half else 0
        for row, count in zip(rows, filled, strict=True)
    ]
    position = given - 1 if given else hits.index(max(hits)) if any(hits) else full[0]
    names = [unicodedata.normalize("NFC", cell.strip()) for cell in rows[position]]
    numbers = [name for name in names if name.lstrip("-").replace(".", "", 1).replace(",", "", 1).isdecimal()]
    counts_up = numbers == [str(index) for index in range(len(numbers))]
    if given is None and not any(hits) and len(numbers) > half and not counts_up:
        raise InputError(
            f"row {position + 1} holds numbers ({some(numbers, 3)}) where the column names should be; "
            "give --header-row 0 if the file has no header, or the header's row number"
        )
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise InputError(f"more than one column is named {some(repeated)} in row {position + 1}; see --header-row")
    return position + 1, names
