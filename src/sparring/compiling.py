"""What the code that Numba compiles shares: the simulators, and the networks' CPU kernels."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

import numba
from numba.extending import register_jitable

Record = Any  # one entry of a structured array
Records = Any  # a structured array, whose entries NumPy's type hints take for arrays
RNG_MODULUS = 2**31 - 1

# A rule is plain Python, and is compiled into the kernels that call it. None allocates, so none counts references.
rule = register_jitable(_nrt=False)


def compiler(home: str, *modules: ModuleType, **options: Any) -> Callable[..., Any]:
    """A decorator for the kernels of the file `home`, whose rules and constants come from its folder and `modules`.

    Numba's cache notices a change to a kernel's own file alone, so the cache's name is made to depend on them all.
    """
    sources = [*sorted(Path(home).parent.glob("*.py")), Path(__file__), *(Path(str(m.__file__)) for m in modules)]
    version = hashlib.sha256(b"".join(path.read_bytes() for path in sources if path.exists())).hexdigest()[:8]

    def compiled(kernel: Callable[..., Any] | str, *signature: Any) -> Any:
        """Given a signature in place of a kernel, it returns a decorator that compiles that one version at once."""
        if isinstance(kernel, str):
            return lambda function: compiled(function, kernel)
        kernel.__qualname__ += f"_{version}"
        njit: Any = numba.njit
        try:
            return njit(*signature, cache=True, **options)(kernel)
        except RuntimeError:  # neither the package's folder nor the user's cache can be written to
            return njit(*signature, **options)(kernel)

    return compiled


@rule
def roll(match: Record) -> float:
    """From 0 to 1, by Park and Miller's generator. Each match has its own `rng_state`, so it repeats in any batch."""
    match.rng_state = match.rng_state * 48271 % RNG_MODULUS
    return match.rng_state / RNG_MODULUS
