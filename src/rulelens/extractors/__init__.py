"""The extraction methods, one module or package each.

Their classes can be imported from here, as in ``from rulelens.extractors import Cart``. A new method subclasses
`rulelens.extractors.base.Extractor` and gets a line in `METHODS`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sklearn.base import clone

from rulelens.errors import InputError

if TYPE_CHECKING:
    from rulelens.extractors.base import Extractor

# Each method's name and the path of its class. A class is imported only when it is first used.
METHODS = {
    "distill": "rulelens.extractors.distill.Distill",
    "cart": "rulelens.extractors.cart.Cart",
    "ann_dt": "rulelens.extractors.ann_dt.AnnDT",
    "deepred": "rulelens.extractors.deepred.DeepRED",
    "hypinv": "rulelens.extractors.hypinv.HypInv",
    "trepan": "rulelens.extractors.trepan.Trepan",
    "bdt": "rulelens.extractors.bdt.BDT",
    "c45": "rulelens.extractors.c45.C45",
    "cn2": "rulelens.extractors.cn2.CN2",
}


def method_class(method: str) -> type["Extractor"]:
    """Return the class that implements a method.

    Parameters
    ----------
    method : str
        A key of `METHODS`.

    Returns
    -------
    type
        A subclass of `Extractor`.

    Examples
    --------
    >>> method_class("trepan").__name__
    'Trepan'
    """
    if method not in METHODS:
        raise InputError(f"there is no method {method!r}; choose from {', '.join(METHODS)} or auto")
    module_name, _, class_name = METHODS[method].rpartition(".")
    return getattr(import_module(module_name), class_name)


def make_extractor(method: "str | Extractor", **settings: Any) -> "Extractor":
    """Create the extractor of a method.

    Parameters
    ----------
    method : str or Extractor
        A key of `METHODS`, or an extractor, which is copied with its settings.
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
    # Imported here, because the base class reads `METHODS`.
    from rulelens.extractors.base import Extractor

    if isinstance(method, Extractor):
        return clone(method).set_params(**settings)
    if not isinstance(method, str):
        raise InputError(f"method must be a name such as 'cart' or an extractor such as Cart(), not {method!r}")
    extractor = method_class(method)()
    if settings.get("max_length") is not None:
        settings.setdefault("max_rules", None)
    return extractor.set_params(**settings)


def __getattr__(name: str) -> type["Extractor"]:
    """Import a method's class when it is first asked for."""
    for method, path in METHODS.items():
        if path.endswith(f".{name}"):
            return method_class(method)
    raise AttributeError(f"module 'rulelens.extractors' has no attribute {name!r}")
