import gc
import json
import math
import operator
import os
import re
import shutil
import subprocess
import sys
import unicodedata
from collections import Counter
from decimal import Decimal
from itertools import count, pairwise

import numpy as np
import pandas as pd
import pytest
import Stemmer
from hypothesis import settings

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ["MLFLOW_MODEL_CATALOG_URI"] = ""
os.environ.pop("MLFLOW_TRACKING_URI", None)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

QUOTED = r'"(?:[^"\\]|\\.)*"'
TOKEN = re.compile(rf"{QUOTED}|\d+(?:\.\d+)?(?:e[-+]?\d+)?|[^\W\d][\w./-]*(?:\[[\d,]+\])?|<=|>=|!=|\S")
COMPARISONS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}
RULE_LINE = re.compile(r"( *(?:\d+\.)? *)((?:IF|ELSE|OTHERWISE|ALWAYS)\b.*)")

WORD = r"[^\W\d_]+(?:'[^\W\d_]+)*"
LISTED_WORD = re.compile(rf"(?:in ({QUOTED}|\S+): )?({QUOTED}|{WORD})(?: \((?:{QUOTED}|[^)])*\))? (-?[\d.]+)(?:, | |$)")


def unquoted(token):
    return json.loads(token) if token[0] == '"' else token


class Document:
    """A raw text, in which words are found as the printout's notes say. It shares no code with rulelens."""

    def __init__(self, cell, notes):
        self.notes = notes
        text = "" if pd.isna(cell) else unicodedata.normalize("NFKC", cell).lower().replace("’", "'")
        self.phrases = self.phrases_in(text)
        self.counts = Counter(self.ngrams(text) if "three characters" in notes else map(self.stem, self.words))

    def phrases_in(self, text):
        self.words, gaps = [], []
        gap = "."
        for before, character, after in zip(" " + text, text, text[1:] + " ", strict=False):
            is_inside = before.isalnum() and character == "'" and after.isalnum()
            if character.isalnum() or is_inside or (before.isdecimal() and character in ".," and after.isdecimal()):
                if gap:
                    self.words.append("")
                    gaps.append(gap)
                self.words[-1] += character
                gap = ""
            else:
                gap += character
        joins = [" " if gap.isspace() or gap == "-" else " . " for gap in gaps]
        if "<number> is any word" in self.notes:
            self.words = ["<number>" if any(map(str.isdecimal, word)) else word for word in self.words]
        return "".join(map(str.__add__, joins, self.words)) + " "

    def ngrams(self, text):
        for chunk in text.split():
            pairs = list(map("".join, pairwise(f"␣{chunk}␣")))
            yield from [*chunk, *pairs, *(first + second[1] for first, second in pairwise(pairs))]

    def stem(self, word):
        language = re.search(r"Snowball, (\w+)", self.notes)
        return Stemmer.Stemmer(language[1]).stemWord(word) if language else word

    def count(self, word):
        return int(f" {word} " in self.phrases) if " " in word else self.counts[self.stem(word)]

    def has(self, word):
        return int(self.count(word) > 0)

    def ratio(self, word):
        return self.count(word) / max(self.counts.values(), default=1)


class Reader:
    """Decides one row from `to_text` alone, as a person would, and counts the length of all that it reads."""

    def __init__(self, text, row, text_columns=()):
        self.row = row
        self.lines = self.unwrapped(text)
        self.limits = re.search(r"^The answer stays between (\S+) and (\S+),", text, re.MULTILINE)
        self.notes = " ".join(text.rpartition("\n\n")[2].split("\n"))
        self.documents = {name: Document(row[name], self.notes) for name in text_columns if name in row}
        self.tokens = []
        self.length = 0
        self.fills = {}
        note = re.search(rf"In a sum it counts as ((?:{QUOTED}|.)*?)\.(?: |$)", self.notes)
        for number, name in re.findall(rf"(\S+) for ({QUOTED}|[^,\[]+(?:\[[\d,]+\])?)", note[1] if note else ""):
            self.fills[json.loads(name) if name[0] == '"' else name] = float(number)

    @staticmethod
    def unwrapped(text):
        """Join each row that is indented, and starts nothing of its own, to the one above it."""
        lines = []
        for row in text.splitlines():
            starts = RULE_LINE.fullmatch(row) or re.match(r" *(\d+\. |[-+]?[\d.e+-]+  |covers )|\S|$", row)
            is_open = (
                lines and RULE_LINE.match(lines[-1]) and not re.search(r"THEN|:$|(ELSE|WISE|WAYS)(?! IF)", lines[-1])
            )
            goes_on = lines and lines[-1] and not starts and (is_open or not row.endswith(":"))
            if goes_on:
                lines[-1] += " " + row.strip()
            else:
                lines.append(row)
        return lines

    def answer(self):
        """Return the row's class or number, and the number of its rule or None."""
        if self.limits:
            total, number = self.by_amounts() if self.lines[1].startswith("Add up") else self.by_rules()
            return min(max(total, float(self.limits[1])), float(self.limits[2])), number
        if self.lines[0].startswith("Add up the points"):
            return self.by_one_total()
        if self.lines[0].startswith("Add up each"):
            return self.by_highest_total()
        if self.lines[0].startswith("For each class"):
            return self.by_word_lists()
        return self.by_rules()

    def by_word_lists(self):
        cards = []
        for line in self.lines:
            if re.match(r" *\d+\. ", line):
                cards.append([line])
            elif cards and line.startswith(" "):
                cards[-1].append(line)
        answers = []
        for heading, *lines in cards:
            pattern = rf" *(\d+)\. ({QUOTED}|[^\s:]+)(?: \(starts at (\S+)\))?: *(.*)"
            number, label, start, items = re.fullmatch(pattern, heading).groups()
            total = float(start or 0)
            column = None
            for source, word, points in LISTED_WORD.findall(re.sub(r" *\(covers [^)]*\) *", "", items)):
                column = unquoted(source) if source else column
                total += float(points) * self.holds_word(column, unquoted(word))
            self.tokens = TOKEN.findall(label)
            answers.append((self.value(), int(number), self.points(total, lines)))
        return max(answers, key=lambda answer: answer[2])[:2]

    def holds_word(self, column, word):
        self.length += 1
        return self.document(column).has(word) if self.documents else self.row[word] > 0

    def document(self, column):
        return self.documents[column or next(iter(self.documents))]

    def cell(self):
        """Read a name, or a measure of a word such as count(body:"win"), and return the row's value for it."""
        self.name = self.value()
        if self.name not in ("has", "count", "ratio") or not self.documents or not self.take("("):
            return self.row[self.name]
        column = self.value() if self.tokens[1] == ":" else None
        self.take(":")
        measured = getattr(self.document(column), self.name)(self.value())
        assert self.take(")")
        return measured

    def by_rules(self):
        parts = {1: []}
        for line in self.lines:
            if heading := re.fullmatch(r"Part (\d+)", line):
                parts[int(heading[1])] = []
            elif found := RULE_LINE.fullmatch(line):
                parts[max(parts)].append(self.rule_line(*found.groups()))
        part = 1
        while True:
            skipped_below = None
            for indent, met, number, next_part, label in parts[part]:
                if skipped_below is not None and indent > skipped_below:
                    continue
                skipped_below = None if met else indent
                if met and label is not None:
                    return label, number
                if met and next_part:
                    part = next_part
                    break
            else:
                raise AssertionError("no line decides the row")

    def rule_line(self, lead, words):
        self.tokens = TOKEN.findall(words)
        self.take("ELSE") or self.take("OTHERWISE") or self.take("ALWAYS")
        met = self.conjunction() if self.take("IF") else True
        if self.take(":"):
            return len(lead), met, None, None, None
        self.take("THEN")
        if self.take("go to part"):
            return len(lead), met, None, int(self.value()), None
        return len(lead), met, int(lead.strip(" .") or 0) or None, None, self.total() if self.limits else self.value()

    def by_amounts(self):
        """Add up the lines of a number exactly as they are printed."""
        start = self.lines.index("") + 1
        total, outer_met = 0.0, True
        for line in self.lines[start : self.lines.index("", start)]:
            self.tokens = TOKEN.findall(line)
            self.take("+")
            points = 0.0 if line.endswith(":") else self.value()
            is_inner = self.take("and")
            if self.take("per unit of"):
                amount = self.units(is_inner)
            else:
                amount = self.take("to start with") or self.conjunction()
            if not is_inner:
                outer_met = amount
            total += points * amount * (bool(outer_met) or not is_inner)
        return total, 1

    def units(self, is_inner):
        self.length += 1
        has_offset = self.take("(")
        cell = self.cell()
        sign = -1 if self.take("below") else int(self.take("above"))
        origin = self.value() if sign else 0.0
        if has_offset:
            self.take("+")
            origin = -self.value()
            assert self.take(")")
        fill = self.fills.get(self.name, 0.0)
        if self.take("("):
            fill = self.value()
            assert self.take("if missing )")
        units = (sign or 1) * ((fill if pd.isna(cell) else float(cell)) - origin)
        if sign and not is_inner:
            self.length += 1
            units = max(units, 0.0)
        return units * self.literal() if self.take("where") else units

    def by_one_total(self):
        start = self.lines.index("") + 1
        end = self.lines.index("", start)
        total = self.points(0.0, self.lines[start:end])
        self.tokens = TOKEN.findall(self.lines[end + 1])[1:]
        if not total > self.value():
            self.tokens = TOKEN.findall(self.lines[end + 2])[1:]
        assert self.take(":")
        label = self.value()
        assert self.take("( rule")
        return label, self.value()

    def by_highest_total(self):
        cards = []
        for line in [*self.lines, ""][self.lines.index("") + 1 :]:
            if not line:
                break
            if re.match(r" *\d+\. ", line):
                cards.append([line])
            else:
                cards[-1].append(line)
        answers = []
        for heading, *lines in cards:
            self.tokens = TOKEN.findall(heading)
            number = self.value()
            assert self.take(".")
            label = self.value()
            assert self.take("starts at")
            answers.append((self.points(self.value(), lines), label, number))
        return max(answers, key=lambda answer: answer[0])[1:]

    def points(self, total, lines):
        """Add up lines. A bend is first moved back to 0, so that floats round as they do in the rules."""
        outer, outer_met = [], True
        additions = []
        for line in lines:
            self.tokens = TOKEN.findall(line)
            self.take("+")
            points = 0.0 if line.endswith(":") else self.value()
            is_inner = self.take("and")
            if self.take("to start with"):
                amount = 1
            elif self.take("per unit of"):
                self.length += 1
                cell = self.cell()
                if (is_below := self.take("below")) or self.take("above"):
                    points *= -1 if is_below else 1
                    outer[0] = float(Decimal(repr(outer[0])) - Decimal(repr(points)) * Decimal(repr(self.value())))
                fill = self.value() if self.take("(") else None
                amount = fill if pd.isna(cell) else float(cell)
            else:
                amount = self.conjunction()
            addition = [points, amount]
            if not is_inner:
                outer, outer_met = addition, amount
            if outer_met or not is_inner:
                additions.append(addition)
        for points, amount in additions:
            total += points * amount
        return total

    def take(self, words):
        words = words.split()
        if self.tokens[: len(words)] != words:
            return False
        del self.tokens[: len(words)]
        return True

    def value(self):
        sign = -1 if self.take("-") else 1
        token = self.tokens.pop(0)
        if token[0] == '"':
            return json.loads(token)
        if token[0].isdigit():
            return sign * float(token)
        return {"True": True, "False": False}.get(token, token)

    def items(self, read):
        assert self.take("{")
        found = []
        while not self.take("}"):
            self.take(",")
            found.append(read())
        return found

    def conjunction(self):
        met = [self.literal()]
        while self.take("AND"):
            met.append(self.literal())
        return all(met)

    def literal(self):
        after_sign = self.tokens[self.tokens[0] == "-" :]
        if self.tokens[0] == "(" and self.tokens[2] != ",":
            self.take("(")
            return self.test_of_one_feature()
        if self.tokens[0] in ("true", "false"):
            self.length += 1
            return self.tokens.pop(0) == "true"
        self.column = self.value() if self.tokens[1] in ("contains", "does", "mentions") else None
        if (holds := self.take("contains")) or self.take("does not contain"):
            return self.has_word() == holds
        read = self.has_word if self.take("mentions") else self.literal
        if (holds := self.take("any of")) or self.take("none of"):
            return any(self.items(read)) == holds
        if (holds := self.take("at least")) or self.take("fewer than"):
            least = self.value()
            self.take("of")
            return (sum(self.items(read)) >= least) == holds
        is_range = after_sign[0][0].isdigit() and after_sign[1] in ("<", "<=")
        after_name = self.tokens[self.tokens.index(")") + 1 if self.tokens[1] == "(" else 1]
        if not is_range and (self.tokens[0] in ("-", "[", "(") or after_name in ("*", "+", "-")):
            return self.compare(self.total())
        return self.test_of_one_feature()

    def has_word(self):
        return self.holds_word(self.column, self.value())

    def test_of_one_feature(self):
        lower = self.value() if self.tokens[self.tokens[0] == "-"][0].isdigit() else None
        if lower is not None and not self.take("<") and self.take("<="):
            lower = math.nextafter(lower, -math.inf)
        cell = self.cell()
        is_missing = pd.isna(cell)
        if (holds := self.take("is missing")) or self.take("is not missing"):
            self.length += 1
            return is_missing == holds
        lists_values = self.tokens[0] not in COMPARISONS
        if lists_values:
            holds = self.take("=") or self.take("in") or not (self.take("!=") or self.take("not in"))
            listed = self.items(self.value) if self.tokens[0] == "{" else [self.value()]
            self.length += len(listed)
            met = not is_missing and (cell in listed) == holds
        else:
            self.length += 1 if lower is None else 2
            number = 0.0 if is_missing else float(cell)
            met = self.compare(number) and (lower is None or lower < number)
        names_missing = self.take("or missing )")
        admits_missing = names_missing or self.take("*") or self.take("or missing")
        if (self.take("and not missing )") or names_missing) and lists_values:
            self.length += 1
        return admits_missing if is_missing else met

    def compare(self, number):
        return COMPARISONS[self.tokens.pop(0)](number, self.value())

    def total(self):
        """Read a sum up to its last term, or a formula up to its constant."""
        total = 0.0
        is_first = True
        while is_first or self.tokens[:1] in (["+"], ["-"]):
            is_first = False
            weight = -1.0 if self.take("-") else 1.0
            self.take("+")
            if self.tokens[0][0].isdigit() and self.tokens[1:2] != ["*"]:
                return total + weight * self.value()
            if self.tokens[1:2] == ["*"]:
                weight *= self.value()
                self.take("*")
            if self.take("["):
                total += weight * self.literal()
                assert self.take("]")
                continue
            self.length += 1
            open_brackets = self.take("(") + self.take("(")
            cell = self.cell()
            fill = self.fills.get(self.name, 0.0)
            if open_brackets and self.take(","):
                fill = self.value()
                assert self.take("if missing )")
                open_brackets -= 1
            units = fill if pd.isna(cell) else float(cell)
            if open_brackets:
                self.take("+")
                units += self.value()
                assert self.take(")")
            total += weight * units
        return total


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Keep the garbage collector off the imported libraries, whose objects it would visit again and again."""
    gc.disable()
    collected = yield
    gc.freeze()
    gc.enable()
    return collected


@pytest.fixture(scope="session")
def read_aloud():
    """Apply printed rules to a frame, and check the printed rule numbers and the length on the way."""

    def apply(rules, frame):
        text = rules.to_text()
        positions = rules.evaluator.positions(rules.schema.encode(frame, rules.graph.features))
        labels = []
        for row, position in zip(frame.to_dict("records"), positions, strict=True):
            reader = Reader(text, row, [vocabulary.column for vocabulary in rules.schema.vocabularies])
            label, number = reader.answer()
            assert number == position + 1 or (number is None and "Part 2" in text)
            assert reader.length == rules.size.length
            labels.append(label)
        return labels

    return apply


# Loads each program into a module of its own, and prints a line of JSON with all solutions for each row. Text travels
# as lists of character codes, so that nothing here depends on how the export quotes it.
PROLOG_SERVER = """
:- dynamic complaint/1.
message_hook(Message, Kind, _) :-
    memberchk(Kind, [warning, error]),
    ( Message = format(_, [_, _]) -> true ; assertz(complaint(Message)) ).

cell(Codes, Atom) :- is_list(Codes), !, atom_codes(Atom, Codes).
cell(Cell, Cell).
pair(Name0 = Cell0, Name = Cell) :- cell(Name0, Name), cell(Cell0, Cell).
shown(Answer, Codes) :- atom(Answer), !, atom_codes(Answer, Codes).
shown(Number, Number).

solutions(Module, Row0, Solutions) :-
    maplist(pair, Row0, Row),
    findall(Shown, ( Module:predict(Row, Answer), shown(Answer, Shown) ), Solutions).

serve :-
    read(job(File, Rows)),
    load_files(File:File, []),
    catch(maplist(solutions(File), Rows, Solutions), Error, assertz(complaint(Error))),
    findall(Complaint, retract(complaint(Complaint)), Complaints),
    ( Complaints == [] -> write(Solutions) ; writeq(Complaints) ),
    nl,
    flush_output,
    serve.
"""


def prolog_cell(cell):
    if isinstance(cell, bool | np.bool_):
        cell = str(cell).lower()
    if isinstance(cell, str):
        return str(list(map(ord, cell)))
    if pd.isna(cell):
        return "_"
    return str(cell) if isinstance(cell, int | np.integer) else f"{float(cell):.17e}"


@pytest.fixture(scope="session")
def run_prolog(tmp_path_factory):
    """Apply the Prolog export to a frame, and check that it loads without a warning and has one solution for each row.

    An error in Prolog raises a ValueError. One process serves all tests, in the C locale, which knows only ASCII.
    """
    if shutil.which("swipl") is None:
        pytest.skip("SWI-Prolog is not installed")
    folder = tmp_path_factory.mktemp("prolog")
    (folder / "server.pl").write_text(PROLOG_SERVER)
    names = (f"rules{number}" for number in count())

    def apply(rules, frame):
        name = next(names)
        (folder / f"{name}.pl").write_text(rules.to_prolog(), encoding="utf-8")
        rows = []
        for row in frame.to_dict("records"):
            rows.append(", ".join(f"{prolog_cell(str(column))} = {prolog_cell(cell)}" for column, cell in row.items()))
        print(f"job({name}, [[{'], ['.join(rows)}]]).", file=server.stdin, flush=True)
        reply = server.stdout.readline()
        if not reply.startswith("[["):
            raise ValueError(reply)
        answers = ["".join(map(chr, answer)) if isinstance(answer, list) else answer for (answer,) in json.loads(reply)]
        booleans = {str(label).lower(): label for label in rules.record.classes.tolist() if isinstance(label, bool)}
        return [booleans.get(answer, answer) for answer in answers]

    command = ["swipl", "-f", "none", "-g", "prompt(_, ''), ignore(serve)", "-t", "halt", "server.pl"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=folder, env=os.environ | {"LC_ALL": "C"}, text=True, **pipes) as server:
        yield apply


INSTALLED_FILES = {
    "their_methods-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: their-methods\nVersion: 1.0\n",
    "their_methods-1.0.dist-info/entry_points.txt": """[rulelens.methods]
halves = their_methods:Halves
broken = their_methods.broken:Broken
no_method = their_methods:Column
cart = their_methods:Halves
""",
    "their_methods/broken.py": "import absent_library",
    "their_methods/__init__.py": """
import os, resource, time
from rulelens.extractors import Column, Else, If, Method

class Halves(Method):
    act: str = "work"

    def find_rules(self, rows, network):
        while self.act == "hang":
            time.sleep(0.01)
        if self.act == "abort":
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            os.abort()
        name = "no such column" if self.act == "nonsense" else rows.columns[0]
        test = Column(name) > (rows.iloc[:, 0].min() + rows.iloc[:, 0].max()) / 2
        labels = network.predict(rows)
        above = self.holds(test, rows)
        return [If(test, labels[above].mode()[0]), Else(labels[~above].mode()[0])]
""",
}


@pytest.fixture
def installed_methods(tmp_path, monkeypatch):
    """Put a package on the import path as pip would leave it. Of the methods that it offers, only "halves" works."""
    for name, text in INSTALLED_FILES.items():
        file = tmp_path / "site-packages" / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    monkeypatch.syspath_prepend(tmp_path / "site-packages")
    yield
    sys.modules.pop("their_methods", None)
