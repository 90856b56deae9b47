"""Videos, plots and the benchmark's page. They need the `pictures` extra."""

from importlib.util import find_spec

from farse_runtime.extras import needing

# Looked for now and imported when used, so that a long job does not end in a missing library.
with needing("pictures", "drawing"):
    for _name in "av", "matplotlib", "PIL":
        if find_spec(_name) is None:
            raise ModuleNotFoundError(name=_name)
