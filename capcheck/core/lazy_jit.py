"""Importing a library that uses numba without compiling all of it.

numba compiles a function that declares its types as soon as it is defined. UMAP and its
neighbour search declare dozens, of which a layout calls a few.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any


@contextmanager
def compiling_on_first_use() -> Iterator[None]:
    """Functions defined within the block keep their declared types, and so their results."""
    import numba

    eager = numba.njit
    numba.njit = eager if numba.config.DISABLE_JIT else partial(_njit, eager)
    try:
        yield
    finally:
        numba.njit = eager


def _njit(eager: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    from numba.core.sigutils import is_signature

    declared = arguments[0] if len(arguments) == 1 else None
    if not (isinstance(declared, list) or is_signature(declared)):
        return eager(*arguments, **options)
    signatures = declared if isinstance(declared, list) else [declared]
    return lambda function: _deferred(eager(**options)(function), signatures)


def _deferred(function: Any, signatures: list[Any]) -> Any:
    def compile_as_declared(_: Any) -> Any:
        del function.compile
        for signature in signatures:
            function.compile(signature)
        function.disable_compile()
        return function  # so that the waiting call is matched against those types

    function.compile = compile_as_declared
    return function
