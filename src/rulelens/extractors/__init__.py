"""The extraction methods, one module or package each. The classes can be imported from here."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from rulelens.errors import InputError

if TYPE_CHECKING:
    from rulelens.extractors.base import Extractor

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
    """Return the class behind a method's name."""
    if method not in METHODS:
        raise InputError(f"there is no method {method!r}; choose from {', '.join(METHODS)} or auto")
    module, _, name = METHODS[method].rpartition(".")
    return getattr(import_module(module), name)


def make_extractor(method: str, **settings: Any) -> "Extractor":
    """Return a method's extractor, naming any setting that it lacks."""
    return method_class(method)().set_params(**settings)


def __getattr__(name: str) -> type["Extractor"]:
    for method, path in METHODS.items():
        if path.endswith(f".{name}"):
            return method_class(method)
    raise AttributeError(f"module 'rulelens.extractors' has no attribute {name!r}")
