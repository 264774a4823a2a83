"""Leadline: did this data release, skill version or model make the agent better?

`__init__.pyi` lists the Python API: a function for each command, and what your own agent, scorer or study
needs. Each name loads on first use, so that the command starts quickly.

A function takes its command's overrides, as in `run("study=main", "model=oracle")`, and `project=`: any
folder in the project, by default the working folder. It prints nothing, and logs its notes as `leadline`.
Bad input raises `InputError`. A bad result, such as a failed gate, is returned.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
