"""Label distribution learning: a benchmark, a reproduced paper, and models of absolute ratings."""

__version__ = "0.3.0"


# Every job of the pipeline starts by importing this package, so even the list of its names is read
# on first use.
def __getattr__(name: str) -> object:
    from cdlearn._utils.importing import load_export

    return __dir__() if name == "__all__" else load_export(__name__, name)


def __dir__() -> list[str]:
    from cdlearn._utils.importing import exports

    return sorted(exports(__name__))
