"""The extraction methods, one module or package each.

Their classes can be imported from here, as in ``from rulelens.extractors import Cart``. So can `Surrogate`, which makes
a method of a stock learner, and `Method`, `Column`, `If`, `Else` and `at_least`, for a method of your own. A new
built-in method subclasses `rulelens.extractors.base.Extractor` and gets a line in `METHODS`.
"""

import inspect
from importlib import import_module
from typing import TYPE_CHECKING, Any

from rulelens.errors import InputError, warn
from rulelens.extractors.outside.installed import imported, installed_methods

if TYPE_CHECKING:
    from rulelens.extractors.base import Extractor

# Each method's name and the path of its class. A class is imported only when it is first used.
METHODS = {
    "distill": "rulelens.extractors.distill.Distill",
    "cart": "rulelens.extractors.cart.Cart",
    "ann_dt": "rulelens.extractors.ann_dt.AnnDT",
    "deepred": "rulelens.extractors.deepred.DeepRED",
    "eclaire": "rulelens.extractors.eclaire.Eclaire",
    "hypinv": "rulelens.extractors.hypinv.HypInv",
    "trepan": "rulelens.extractors.trepan.Trepan",
    "bdt": "rulelens.extractors.bdt.BDT",
    "c45": "rulelens.extractors.c45.C45",
    "cn2": "rulelens.extractors.cn2.CN2",
}
# The module of each public name that is not a method's class.
_MODULE_OF = {
    "Column": "own.building",
    "Else": "own.building",
    "If": "own.building",
    "Method": "own.method",
    "Surrogate": "surrogate.extractor",
    "at_least": "own.building",
}


def method_paths() -> dict[str, str]:
    """Return `METHODS`, followed by the methods that other packages have installed. They cannot replace one of ours."""
    return METHODS | {name: path for name, path in installed_methods().items() if name not in METHODS}


def working_installed_methods() -> list[str]:
    """Return the names of other packages' methods, and warn of each that is left out because it cannot be made."""
    names = []
    for name in method_paths():
        if name in METHODS:
            continue
        try:
            make_extractor(name)
        except Exception as error:
            warn(f"the installed method {name} is left out: {error}")
        else:
            names.append(name)
    return names


def method_class(method: str) -> type["Extractor"]:
    """Return the class that implements a method.

    Parameters
    ----------
    method : str
        A key of `METHODS`, or the name of a method that another package has installed.

    Returns
    -------
    type
        A subclass of `Extractor`.

    Examples
    --------
    >>> method_class("trepan").__name__
    'Trepan'
    """
    path = METHODS.get(method) or installed_methods().get(method)
    if path is None:
        raise InputError(f"there is no method {method!r}; choose from {', '.join(method_paths())} or auto")
    subject = f"the method {method}"
    return require_method_class(imported(path, subject), f"{subject} is {path!r}")


def require_method_class(found: Any, statement: str) -> type["Extractor"]:
    """Return a class of which extractors can be made, and refuse anything else. ``statement`` opens the error."""
    # Imported here, because the base class reads `METHODS`.
    from rulelens.extractors.base import Extractor

    if not (isinstance(found, type) and issubclass(found, Extractor)):
        raise InputError(
            f"{statement}, which is not a subclass of rulelens.extractors.Method; name such a class, or give a stock "
            "learner as the estimator of a Surrogate"
        )
    if inspect.isabstract(found):
        raise InputError(f"{statement}, which does not define {', '.join(sorted(found.__abstractmethods__))}")
    return found


def make_extractor(method: "str | Extractor", **settings: Any) -> "Extractor":
    """Create the extractor of a method.

    Parameters
    ----------
    method : str or Extractor
        A name that `method_class` knows, or an extractor, which is copied with its settings.
    **settings
        The extractor's settings. One that the method does not have raises an `InputError`. If ``max_length``
        is given, it replaces a named method's default ``max_rules``.

    Returns
    -------
    Extractor
        It is not fitted yet.

    Examples
    --------
    >>> make_extractor("cart", max_rules=8)
    Cart(max_rules=8)
    """
    # Imported here, because scikit-learn loads slowly, and the base class reads `METHODS`.
    from sklearn.base import clone

    from rulelens.extractors.base import Extractor

    if isinstance(method, Extractor):
        return clone(method).set_params(**settings)
    if not isinstance(method, str):
        given = f"the class {method.__name__}" if isinstance(method, type) else repr(method)
        raise InputError(
            "method must be a name such as 'cart' or an extractor such as Cart() or "
            f"Surrogate(DecisionTreeClassifier()), not {given}"
        )
    extractor = method_class(method)()
    if settings.get("max_length") is not None:
        settings.setdefault("max_rules", None)
    return extractor.set_params(**settings)


def __getattr__(name: str) -> Any:
    """Import a public name when it is first asked for."""
    if name in _MODULE_OF:
        return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
    for method, path in METHODS.items():
        if path.endswith(f".{name}"):
            return method_class(method)
    raise AttributeError(f"module 'rulelens.extractors' has no attribute {name!r}")
