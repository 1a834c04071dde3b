"""`RuleSet`, the object that every extraction method returns, and `load`, which reads one from a file."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from rulelens._core.safe_csv import csv_text
from rulelens.errors import InputError
from rulelens.explanations import deciding_rule
from rulelens.explanations.counterfactual import TIME_LIMIT, Counterfactual, find
from rulelens.explanations.freedom import Freedom
from rulelens.explanations.number_goal import NumberGoal
from rulelens.exports import dot, python, svg, table, text
from rulelens.exports.picture import picture_of
from rulelens.exports.prolog import program as prolog
from rulelens.exports.sql import expression as sql
from rulelens.rules import storage
from rulelens.rules.model import RuleModel
from rulelens.schema.user_rows import UserRows

if TYPE_CHECKING:
    from rulelens.evaluation.metrics import Evaluation
    from rulelens.evaluation.reliance import Reliance

_PRINTED_RULES = 200  # The most that `print(rules)` shows.


class RuleSet(RuleModel):
    """Rules that predict, explain rows and export themselves.

    `rulelens.extract` and `rulelens.load` return one. It works as a fitted scikit-learn classifier or regressor,
    never changes, and does not need the network that it came from.

    Attributes
    ----------
    classes_ : ndarray
        The class labels, unless the rules give a number.
    gives_number : bool
        Whether the answer is a number, and not a class.
    target : str or None
        The name of that number.
    method : str
        The name of the extraction method.
    form : {"list", "nested", "tree", "score", "graph"}
        An ordered list, one whose rules share tests, a tree, points to add up, or a tree with shared parts.
    size : Size
        The ``length``, and the number of rules, features, conditions, terms and tests.
    curve : DataFrame
        Fidelity against size on held-back rows, if the method measured it.

    Examples
    --------
    >>> import numpy as np, pandas as pd, rulelens
    >>> X = pd.DataFrame({"age": [20, 30, 50, 60]})
    >>> rules = rulelens.extract(lambda rows: np.where(rows["age"] > 40, "yes", "no"), X, method="cart")
    >>> rules
    <RuleSet of 2 rules by cart>
    >>> rules.predict(X).tolist()
    ['no', 'no', 'yes', 'yes']
    """

    def explain(self, X: Any) -> pd.DataFrame:
        """Return the rule that decides each row.

        Parameters
        ----------
        X : table, array or sparse matrix
            The rows, or a single row.

        Returns
        -------
        DataFrame
            On the index of ``X``: the rule's ``number``, its text as ``rule``, its ``label``, and as ``values`` a dict
            of the row's values for the features in that rule, without the words that the row lacks. A score also
            gives ``points``, a dict for each class of the lines that give the row any, and ``totals``, a dict of each
            class's total. A number is its own ``label``, and has ``points``, a dict of what each line or term adds,
            and their ``total`` before the bounds apply. The columns are the same for one row as for many.

        Examples
        --------
        >>> import numpy as np, pandas as pd, rulelens
        >>> X = pd.DataFrame({"age": [20, 30, 50, 60]})
        >>> rules = rulelens.extract(lambda rows: np.where(rows["age"] > 40, "yes", "no"), X, method="cart")
        >>> rules.explain(X[1:3])
           number       rule label       values
        1       2  age <= 40    no  {'age': 30}
        2       1   age > 40   yes  {'age': 50}
        """
        return deciding_rule.explain(self, self._user_rows(X))

    def counterfactual(
        self,
        row: Any,
        *,
        to: Any = None,
        at_least: float | None = None,
        at_most: float | None = None,
        fixed: Collection[str] = (),
        changeable: Collection[str] | None = None,
        directions: Mapping[str, int] | None = None,
        time_limit: float = TIME_LIMIT,
    ) -> Counterfactual | None:
        """Return the smallest change to one row that alters the rules' answer.

        `rulelens.counterfactual` finds one that the network confirms.

        Parameters
        ----------
        row : Series, dict, text, or a table or array of one row
            The row to change.
        to : class label, optional
            The class to reach; by default, any other.
        at_least, at_most : float, optional
            The value to reach, if the rules give a number. They need exactly one of the two.
        fixed : collection of str
            The columns that must keep their values.
        changeable : collection of str, optional
            The only columns that may change; by default, all.
        directions : mapping of str to int, optional
            1 for a column that may only rise, and -1 for one that may only fall.
        time_limit : float
            The seconds to spend on the smallest change. If they pass, as many again are spent on finding any change.

        Returns
        -------
        Counterfactual or None
            The change, or None if none was found.

        Examples
        --------
        >>> import numpy as np, pandas as pd, rulelens
        >>> X = pd.DataFrame({"age": [20, 30, 50, 60]})
        >>> rules = rulelens.extract(lambda rows: np.where(rows["age"] > 40, "yes", "no"), X, method="cart")
        >>> found = rules.counterfactual({"age": 30})
        >>> found.change, found.label
        ({'age': (30, 41)}, 'yes')
        """
        freedom = Freedom.of(self.schema, fixed, changeable, directions)
        goal = NumberGoal.of(self, to, at_least, at_most)
        if goal is not None:
            return goal.find(self._user_rows(row), freedom, time_limit)
        return find(self, self._user_rows(row), to, freedom, time_limit)

    def feature_values(self, X: Any) -> pd.DataFrame:
        """Return the values that the rules test, which `to_prolog` reads, and `to_sql` with ``word_columns=True``.

        Parameters
        ----------
        X : table, array or sparse matrix
            The rows.

        Returns
        -------
        DataFrame
            A column for each feature in the rules, among them each word that is drawn from a text.

        Examples
        --------
        >>> import numpy as np, pandas as pd, rulelens
        >>> X = pd.DataFrame({"age": [20, 30, 50, 60]})
        >>> rules = rulelens.extract(lambda rows: np.where(rows["age"] > 40, "yes", "no"), X, method="cart")
        >>> rules.feature_values(X).to_dict("list")
        {'age': [20.0, 30.0, 50.0, 60.0]}
        """
        return deciding_rule.feature_values(self, self._user_rows(X))

    def to_frame(self, limit: int | None = None) -> pd.DataFrame:
        """Return the rules as a table.

        Parameters
        ----------
        limit : int, optional
            List only so many rules. It is needed if there are more than 100,000.

        Returns
        -------
        DataFrame
            A row for each rule, numbered from 1, with its text, class, ``coverage`` and ``confidence``. Rules that
            give a number have a ``formula`` or ``points``, a ``mean_gap``, and their bounds as ``low`` and ``high``.

        Examples
        --------
        >>> import numpy as np, pandas as pd, rulelens
        >>> X = pd.DataFrame({"age": [20, 30, 50, 60]})
        >>> rules = rulelens.extract(lambda rows: np.where(rows["age"] > 40, "yes", "no"), X, method="cart")
        >>> rules.to_frame()["rule"].tolist()
        ['age > 40', 'age <= 40']
        """
        return table.to_frame(self, limit)

    def to_text(self, limit: int = 10_000) -> str:
        """Return the rules as text.

        Parameters
        ----------
        limit : int
            The most rules to show. If there are more, the text states their number. A score is shown whole.

        Returns
        -------
        str
            The rules with each test once, or a scorecard. The curve and any notes on how to read them follow.

        Examples
        --------
        >>> import numpy as np, pandas as pd, rulelens
        >>> X = pd.DataFrame({"age": [20, 30, 50, 60]})
        >>> rules = rulelens.extract(lambda rows: np.where(rows["age"] > 40, "yes", "no"), X, method="cart")
        >>> "age > 40" in rules.to_text()
        True
        """
        return text.to_text(self, limit)

    def to_csv(self, limit: int | None = None) -> str:
        """Return `to_frame` as CSV.

        Parameters
        ----------
        limit : int, optional
            As for `to_frame`.

        Returns
        -------
        str
            CSV in which a spreadsheet takes no cell for a formula.

        Examples
        --------
        >>> import numpy as np, pandas as pd, rulelens
        >>> X = pd.DataFrame({"age": [20, 30, 50, 60]})
        >>> rules = rulelens.extract(lambda rows: np.where(rows["age"] > 40, "yes", "no"), X, method="cart")
        >>> rules.to_csv().splitlines()[1]
        '1,age > 40,yes,...'
        """
        return csv_text(self.to_frame(limit), index=True)

    def to_sql(
        self,
        table: str | None = None,
        columns: Mapping[str, str] | None = None,
        *,
        returns: str | None = None,
        score_of: Any = None,
        engine: str | None = None,
        word_columns: bool | None = None,
    ) -> str:
        """Return the rules as SQL for SQLite, PostgreSQL and DuckDB.

        Parameters
        ----------
        table : str, optional
            A table name to put before each column.
        columns : mapping of str to str, optional
            The database's names for the columns whose names differ there.
        returns : {"class", "number", "rule", "score"}, optional
            What the expression gives. By default that is the class or number, as from `predict`. "rule" is the number
            of the deciding rule as in `explain`, and "score" is a score's total, before any bounds are applied.
        score_of : class label, optional
            The class whose total to give. By default it is the only total with lines, or else the highest.
        engine : {"duckdb", "postgresql", "sqlite"}, optional
            The engine that is to find words in raw text. It makes no difference to other rules.
        word_columns : bool, optional
            Whether to read the columns of `feature_values` in place of raw text. By default that is done only for
            counts or TF-IDF, and only if no engine is named.

        Returns
        -------
        str
            One CASE expression.

        Raises
        ------
        InputError
            If the engine cannot decide every row exactly as `predict` does. The message gives the reason.

        Examples
        --------
        >>> import numpy as np, pandas as pd, rulelens
        >>> X = pd.DataFrame({"age": [20, 30, 50, 60]})
        >>> rules = rulelens.extract(lambda rows: np.where(rows["age"] > 40, "yes", "no"), X, method="cart")
        >>> "age_in_years" in rules.to_sql(columns={"age": "age_in_years"})
        True
        """
        return sql.to_sql(
            self, table, columns or {}, engine=engine, word_columns=word_columns, returns=returns, score_of=score_of
        )

    def to_python(self) -> str:
        """Return the rules as Python.

        Returns
        -------
        str
            A module with ``predict(row: dict)``, which takes text as it is. It needs only the standard library, and
            PyStemmer if the rules test stems.

        Examples
        --------
        >>> import numpy as np, pandas as pd, rulelens
        >>> X = pd.DataFrame({"age": [20, 30, 50, 60]})
        >>> rules = rulelens.extract(lambda rows: np.where(rows["age"] > 40, "yes", "no"), X, method="cart")
        >>> module = {}
        >>> exec(rules.to_python(), module)
        >>> module["predict"]({"age": 50})
        'yes'
        """
        return python.to_python(self)

    def to_prolog(self) -> str:
        """Return the rules as a program for SWI-Prolog.

        Returns
        -------
        str
            Source with ``predict(+Cells, -Answer)``, which takes a list such as ``[age = 50, job = nurse]`` and has
            exactly one solution. Rules over words read the columns of `feature_values`, and not raw text.

        Examples
        --------
        >>> import numpy as np, pandas as pd, rulelens
        >>> X = pd.DataFrame({"age": [20, 30, 50, 60]})
        >>> rules = rulelens.extract(lambda rows: np.where(rows["age"] > 40, "yes", "no"), X, method="cart")
        >>> "Age > 40" in rules.to_prolog()
        True
        """
        return prolog.to_prolog(self)

    def to_dot(self, limit: int | None = None) -> str:
        """Return the graph for Graphviz. Long conditions are shortened.

        Parameters
        ----------
        limit : int, optional
            The most tests to draw.

        Returns
        -------
        str
            Source in the DOT language.

        Examples
        --------
        >>> import numpy as np, pandas as pd, rulelens
        >>> X = pd.DataFrame({"age": [20, 30, 50, 60]})
        >>> rules = rulelens.extract(lambda rows: np.where(rows["age"] > 40, "yes", "no"), X, method="cart")
        >>> rules.to_dot()
        'digraph ...'
        """
        return dot.to_dot(picture_of(self, limit))

    def to_svg(self, limit: int | None = None) -> str:
        """Return the graph as a flow chart. Long conditions are shortened.

        Parameters
        ----------
        limit : int, optional
            The most tests to draw.

        Returns
        -------
        str
            An SVG image.

        Examples
        --------
        >>> import numpy as np, pandas as pd, rulelens
        >>> X = pd.DataFrame({"age": [20, 30, 50, 60]})
        >>> rules = rulelens.extract(lambda rows: np.where(rows["age"] > 40, "yes", "no"), X, method="cart")
        >>> rules.to_svg()
        '<svg ...'
        """
        return svg.to_svg(picture_of(self, limit))

    def to_html(
        self,
        evaluation: Evaluation | None = None,
        *,
        reliance: Reliance | None = None,
        title: str | None = None,
        model_name: str | None = None,
        data_name: str | None = None,
        target_name: str | None = None,
        held_out: Sequence[Evaluation] = (),
        estimates: Mapping[str, Sequence[float]] | None = None,
    ) -> str:
        """Return a report on the rules.

        Parameters
        ----------
        evaluation : Evaluation, optional
            What `rulelens.evaluate` returned for these rules. Without it, the figures are from the training rows.
        reliance : Reliance, optional
            What `rulelens.reliance` returned for these rules. With it, the page also says what drives the model itself,
            and how the model depends on sensitive columns.
        title : str, optional
            The page's heading.
        model_name, data_name, target_name : str, optional
            How the page names the model, the data and what is predicted.
        held_out : sequence of Evaluation
            The evaluation of each fold in a cross-validation of the method that gave these rules. Without
            ``evaluation``, the figures are from these.
        estimates : mapping of str to sequence of float, optional
            Further headline figures by name, each given as a share or an R² for every fold of a cross-validation.

        Returns
        -------
        str
            A self-contained HTML page, which holds no row of the data.

        Examples
        --------
        >>> import numpy as np, pandas as pd, rulelens
        >>> X = pd.DataFrame({"age": [20, 30, 50, 60]})
        >>> rules = rulelens.extract(lambda rows: np.where(rows["age"] > 40, "yes", "no"), X, method="cart")
        >>> "Loan approvals" in rules.to_html(title="Loan approvals")
        True
        """
        from rulelens.report import page as report

        return report.to_html(
            self,
            evaluation,
            title,
            estimates,
            reliance=reliance,
            held_out=held_out,
            model_name=model_name,
            data_name=data_name,
            target_name=target_name,
        )

    def _user_rows(self, X: Any) -> UserRows:
        return UserRows(X, self.schema, self.encode(X))

    def _repr_html_(self) -> str:
        from rulelens.report import page as report

        return report.framed(self.to_html())

    def __str__(self) -> str:
        return self.to_text(limit=_PRINTED_RULES)

    def __repr__(self) -> str:
        author = self.method or "hand"
        content = (
            f"a score of length {self.size.length:,}" if self.form == "score" else f"{self.graph.rule_count:,} rules"
        )
        target = f" for {self.target!r}" if self.gives_number else ""
        return f"<RuleSet of {content}{target} by {author}>"


def load(path: str | os.PathLike[str]) -> RuleSet:
    """Read rules that `RuleSet.save` wrote. Nothing in the file is run as code.

    Parameters
    ----------
    path : str or path
        The JSON file.

    Returns
    -------
    RuleSet
        The rules. If the file was edited, they run as edited, but lack their counts, curve and proofs.

    Raises
    ------
    InputError
        If the file is unreadable, damaged, of another kind or of a newer version.

    Examples
    --------
    >>> import numpy as np, pandas as pd, rulelens
    >>> X = pd.DataFrame({"age": [20, 30, 50, 60]})
    >>> rules = rulelens.extract(lambda rows: np.where(rows["age"] > 40, "yes", "no"), X, method="cart")
    >>> rules.save("rules.json")
    >>> rulelens.load("rules.json")
    <RuleSet of 2 rules by cart>
    """
    try:
        return RuleSet(storage.read(path))
    except InputError as error:
        if Path(path).suffix.lower() != ".txt" or not isinstance(error.__cause__, ValueError):
            raise
        raise InputError(
            f"{path} is text, which must first be counted against the model and its data. Run "
            f"'rulelens parse {path} --model MODEL --data DATA --out edited.json' and give that file, "
            "or in Python call rulelens.parse(text, model, X)"
        ) from None
