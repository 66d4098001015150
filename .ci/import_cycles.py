"""Fails if files or subfolders of one folder of `src/` import each other in a cycle.

It reads `use` lines and paths, and follows re-exports. Unit tests may import anything.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

ModulePath = tuple[str, ...]

USE = re.compile(r"^ *(pub(?:\(\w+\))? )?use ([^;]*);", re.MULTILINE)
TESTS = re.compile(r"#\[cfg\(test\)\]\s*(?:pub\S* )?mod \w+ \{")


def read_modules(source: Path) -> dict[ModulePath, str]:
    """Each module's code, without comments, unit tests and `pub(in ...)`."""
    modules = {}
    for file in sorted(source.rglob("*.rs")):
        parts = file.relative_to(source).with_suffix("").parts
        if parts[-1] not in ("main", "tests"):
            code = TESTS.split(file.read_text())[0]
            module = parts[:-1] if parts[-1] in ("mod", "lib") else parts
            modules[module] = re.sub(r"//.*|pub\(in [\w:]+\)", "", code)
    return modules


def flatten(tree: str) -> Iterator[str]:
    """`a::{b, c::{self, d}}` as `a::b`, `a::c` and `a::c::d`."""
    prefixes = [""]
    for text, delimiter in re.findall(r"([^{},]*)([{},]|$)", tree):
        if delimiter == "{":
            prefixes.append(prefixes[-1] + text.strip())
        elif text.strip():
            yield (prefixes[-1] + text.strip()).replace("::self", "")
        if delimiter == "}":
            prefixes.pop()


class Crate:
    def __init__(self, source: Path) -> None:
        self.modules = read_modules(source)
        self.aliases: dict[ModulePath, ModulePath] = {}
        self.imports: list[tuple[ModulePath, ModulePath]] = []
        for module, code in self.modules.items():
            body = re.sub(r"\bmod \w+;", "", USE.sub("", code))
            paths = re.findall(r"(?<![\w:])\w+(?:::\w+)+", body)
            for public, tree in USE.findall(code):
                for item in flatten(tree):
                    path, _, alias = item.partition(" as ")
                    name = alias or path.split("::")[-1]
                    if target := self.absolute(module, path):
                        self.aliases[(*module, name)] = target
                    # A re-export alone does not make its module depend on the item.
                    if not public or re.search(rf"\b{re.escape(name)}\b", body):
                        paths.append(path)
            targets = (self.absolute(module, path) for path in paths)
            self.imports += [(module, target) for target in targets if target]

    def absolute(self, module: ModulePath, path: str) -> ModulePath | None:
        """`None` for a path that leads out of the crate."""
        parts = tuple(path.split("::"))
        if parts[0] == "crate":
            return parts[1:]
        if ups := parts.count("super"):
            return module[:-ups] + parts[ups:]
        return module + parts if (*module, parts[0]) in self.modules else None

    def home(self, path: ModulePath) -> ModulePath:
        """The module that defines an item."""
        depth = max(n for n in range(len(path) + 1) if path[:n] in self.modules)
        target = self.aliases.get(path[: depth + 1]) if depth < len(path) else None
        return self.home(target + path[depth + 1 :]) if target else path[:depth]

    def cycles(self) -> Iterator[str]:
        folders: dict[ModulePath, dict[str, set[str]]] = defaultdict(dict)
        for module, target in self.imports:
            user, used = (*module, "mod.rs"), (*self.home(target), "mod.rs")
            if user != used:
                depth = next(n for n, (a, b) in enumerate(zip(user, used)) if a != b)
                folders[user[:depth]].setdefault(used[depth], set()).add(user[depth])
        for folder, users in sorted(folders.items()):
            try:
                TopologicalSorter(users).prepare()
            except CycleError as error:
                yield f"{Path('src', *folder)}: {' uses '.join(error.args[1])}"


if __name__ == "__main__":
    found = list(Crate(Path(__file__).parent.parent / "src").cycles())
    print("\n".join(found) or "No import cycles.")
    sys.exit(1 if found else 0)
