"""Disables each of the workflow's guards in turn, each single use of one, and each refusal that is raised inline.

Some test must fail every time.

    python scripts/mutate_guards.py                  every mutant
    python scripts/mutate_guards.py --sample 5       five of them, chosen by --seed
    python scripts/mutate_guards.py --only holds.py  those with this in their name
    python scripts/mutate_guards.py --model-first    also shows which whole guards the model alone would miss

Nothing is written: each mutant is made in the memory of a forked process. A disabled guard keeps its name and is still
recorded as passed, so only a test of what is refused can notice.
"""

import argparse
import ast
import gc
import importlib
import inspect
import os
import pkgutil
import random
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial, wraps
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import NamedTuple, TypeGuard

import pytest

from bobsled import workflow
from bobsled.contracts.change import GuardResult
from bobsled.workflow import guards, table
from bobsled.workflow.decision import Decision
from bobsled.workflow.guards import Guard

ROOT = Path(__file__).resolve().parents[1]
SUITES = {
    "direct": ("tests/workflow/test_guards.py", "tests/model/test_refusals.py"),
    "model": ("tests/model/test_model.py::test_the_invariants_hold",),
}
GUARDS: list[Guard] = [
    function
    for _, function in inspect.getmembers(guards, inspect.isfunction)
    if list(function.__annotations__.values()) == [guards.Change, guards.Facts, str | None]
]


class Mutant(NamedTuple):
    name: str
    make: Callable[[], None]
    whole: bool = False


def _passes(change: object, facts: object) -> None:
    return None


def _disabled(given: tuple[Guard, ...], guard: Guard) -> tuple[Guard, ...]:
    return tuple(wraps(guard)(partial(_passes)) if each is guard else each for each in given)


def _disable_everywhere(guard: Guard) -> None:
    guard.__code__ = _passes.__code__


def _disable_in_row(row: table.Transition, guard: Guard) -> None:
    weaker = replace(row, guards=_disabled(row.guards, guard))
    table.TRANSITIONS = tuple(weaker if each is row else each for each in table.TRANSITIONS)


def _disable_in_call(module: ModuleType, call: ast.Call, guard: Guard) -> None:
    require = Decision.require

    def weaker(decision: Decision, *given: Guard) -> tuple[GuardResult, ...]:
        caller = sys._getframe(1)
        here = caller.f_globals is vars(module) and caller.f_lineno == call.lineno
        return require(decision, *(_disabled(given, guard) if here else given))

    Decision.require = weaker


def _required_by(module: ModuleType, call: ast.Call) -> Iterator[Guard]:
    for node in (node for argument in call.args for node in ast.walk(argument)):
        if isinstance(node, ast.Name):
            named = getattr(module, node.id, None)
        elif isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
            named = getattr(getattr(module, node.value.id, None), node.attr, None)
        else:
            continue
        yield from (each for each in (named if isinstance(named, tuple) else (named,)) if each in GUARDS)


def _refuses(node: ast.AST) -> TypeGuard[ast.Raise | ast.Expr]:
    match node:
        case ast.Raise(exc=ast.Call(func=ast.Name(id="ValueError"))):
            return False  # A damaged ledger, which no command can cause.
        case ast.Raise() | ast.Expr(value=ast.Call(func=ast.Attribute(attr="require_due"))):
            return True
    return False


def _code_in(code: CodeType) -> Iterator[CodeType]:
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield inner
            yield from _code_in(inner)


def _disable_refusal(module: ModuleType, line: int) -> None:
    """The module's functions get new code in place, since other modules have imported them by name."""

    class Without(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> ast.AST:
            is_it = _refuses(node) and node.lineno == line
            return ast.copy_location(ast.Pass(), node) if is_it else self.generic_visit(node)

    file = inspect.getfile(module)
    weaker = compile(Without().visit(ast.parse(inspect.getsource(module))), file, "exec")
    codes = {(code.co_qualname, code.co_firstlineno): code for code in _code_in(weaker)}
    for function in gc.get_objects():
        if type(function) is FunctionType and (code := function.__code__).co_filename == file:
            function.__code__ = codes[code.co_qualname, code.co_firstlineno]


def mutants() -> Iterator[Mutant]:
    for guard in GUARDS:
        yield Mutant(guard.__name__, partial(_disable_everywhere, guard), whole=True)
    for row in table.TRANSITIONS:
        for guard in row.guards:
            name = f"{guard.__name__} in {row.trigger} from {row.sources[0]}"
            yield Mutant(name, partial(_disable_in_row, row, guard))
    for found in pkgutil.iter_modules(workflow.__path__):
        module = importlib.import_module(f"{workflow.__name__}.{found.name}")
        for node in ast.walk(ast.parse(inspect.getsource(module))):
            if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == "require":
                for guard in _required_by(module, node):
                    name = f"{guard.__name__} at {found.name}.py:{node.lineno}"
                    yield Mutant(name, partial(_disable_in_call, module, node, guard))
            elif _refuses(node):
                yield Mutant(
                    f"refusal at {found.name}.py:{node.lineno}", partial(_disable_refusal, module, node.lineno)
                )


def _fails(suite: str, make: Callable[[], None]) -> bool:
    sys.stdout.flush()
    if (child := os.fork()) == 0:
        status = pytest.ExitCode.INTERNAL_ERROR
        try:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            make()
            status = pytest.main(
                ["-x", "--noconftest", "--tb=no", "-pno:cacheprovider", "-ppytest_timeout", *SUITES[suite]]
            )
        finally:
            os._exit(status)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if status not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
        sys.exit(f"{' '.join(SUITES[suite])} could not be run (status {status}). Run it with pytest to see why.")
    return status == pytest.ExitCode.TESTS_FAILED


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sample", type=int, help="how many mutants to try")
    parser.add_argument("--only", default="", help="a part of the names of those to try")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--model-first", action="store_true")
    given = parser.parse_args()
    os.chdir(ROOT)
    os.environ.pop("BOBSLED_SOAK", None)
    os.environ |= {"BOBSLED_MODEL_SHRINK": "0", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    if not (chosen := [mutant for mutant in mutants() if given.only in mutant.name]):
        parser.error(f"no mutant has {given.only} in its name")
    if given.sample:
        chosen = random.Random(given.seed).sample(chosen, min(given.sample, len(chosen)))
    tried, killers = set[str](), Counter[str]()
    for mutant in chosen:
        killer = "nothing"
        for suite in ("model", "direct") if given.model_first and mutant.whole else ("direct", "model"):
            if suite not in tried and _fails(suite, lambda: None):
                sys.exit(f"{' '.join(SUITES[suite])} fails with every guard in place. Mend that first.")
            tried.add(suite)
            if _fails(suite, mutant.make):
                killer = suite
                break
        killers[killer] += 1
        print(f"{killer:8}{mutant.name}")
    print(f"{len(chosen)} mutants, noticed by:", ", ".join(f"{name} {count}" for name, count in killers.items()))
    return int("nothing" in killers)


if __name__ == "__main__":
    sys.exit(main())
