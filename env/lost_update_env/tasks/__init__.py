"""The shipped scenarios, one to a file. Importing this package registers them."""

from importlib import import_module

from ..core.task import GROUPS, register_scenario

for _names in GROUPS.values():
    for _name in _names:
        register_scenario(import_module(f".{_name}", __name__).SCENARIO)
