"""The public names stay as names.txt lists them, and the stubs and docstrings cover them."""

from __future__ import annotations

import inspect
import pickle
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import quoin
from harness import SOURCE, Case, main

OPERATOR = re.compile(
    r"__(array|bool|call|contains|dlpack.*|enter|float|[gs]etitem|int|iter|len)__"
)
PICKLED_BY_0_2 = b"cquoin._array\n_unpickle\n((I2\ntVint16\nC\x04\x01\x00\xfe\xfftR."


def parameters(function: Any) -> str:
    found = inspect.signature(function).parameters.values()
    bare = [it.replace(annotation=it.empty) for it in found if it.name not in ("self", "cls")]
    return str(inspect.Signature(bare))


def describe(name: str, thing: Any) -> Iterator[str]:
    if not isinstance(thing, type):
        yield name + (parameters(thing) if inspect.isfunction(thing) else "")
        return
    own = [it for it in thing.__mro__ if it.__module__.startswith("quoin")]
    members = {key: it for kind in own[::-1] for key, it in vars(kind).items()}
    makers = [members.get(key) and getattr(thing, key) for key in ("__new__", "__init__")]
    call = "".join(parameters(it) for it in makers if inspect.isfunction(it))
    bases = [it.__name__ for it in thing.__bases__ if issubclass(it, Exception)]
    yield f"class {name}{call} {' '.join(bases)}".rstrip()
    for key in sorted({*members, *inspect.get_annotations(thing)}):
        if not key.startswith("_") or OPERATOR.fullmatch(key):
            yield from describe(f"{name}.{key}", members.get(key))


def public_names() -> Iterator[str]:
    for module in (quoin, quoin.ops):
        for name in dir(module):
            if not name.startswith("_"):
                yield from describe(f"{module.__name__}.{name}", getattr(module, name))


class Names(Case):
    def test_the_public_names_and_keywords_are_the_listed_ones(self) -> None:
        self.maxDiff = None
        listed = Path(__file__).with_name("names.txt").read_text().splitlines()
        self.assertEqual(list(public_names()), listed)
        for module in (quoin, quoin.ops):
            self.assertEqual([it for it in dir(module) if it[0] != "_"], module.__all__)

    def test_each_report_has_the_fields_that_its_class_lists(self) -> None:
        device = quoin.Device()
        for report in (quoin.devices()[0], device.info, device.stats(), device.memory_report()):
            self.assertEqual(set(vars(report)), set(type(report).__annotations__))

    def test_a_stored_array_still_loads(self) -> None:
        self.assertEqual(pickle.loads(PICKLED_BY_0_2).tolist(), [1, -2])

    def test_every_public_name_has_a_docstring(self) -> None:
        things = [getattr(module, name) for module in (quoin, quoin.ops) for name in module.__all__]
        for thing in list(things):
            if isinstance(thing, type) and not issubclass(thing, Exception):
                members = inspect.getmembers(thing, lambda it: not inspect.ismemberdescriptor(it))
                things += [member for name, member in members if not name.startswith("_")]
        self.assertEqual([thing for thing in things if not thing.__doc__], [])

    def test_the_stubs_name_what_the_extension_has(self) -> None:
        stubs = (SOURCE / "python/quoin/_core.pyi").read_text()
        core = sys.modules["quoin._core"]
        scopes = [core, *(it for it in vars(core).values() if isinstance(it, type))]
        names = {name for scope in scopes for name in vars(scope) if not name.startswith("__")}
        self.assertEqual(set(re.findall(r"(?:def |class |\n)(?!__|_Sizes)(\w+)[(:]", stubs)), names)


if __name__ == "__main__":
    main()
