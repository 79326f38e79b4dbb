"""The small repository that the demo migrates: 40 calls of `pkg.old`, and a bug waiting in `pkg.new`."""

import subprocess
from pathlib import Path

MODULES = (
    "billing",
    "carts",
    "coupons",
    "invoices",
    "orders",
    "payouts",
    "quotes",
    "refunds",
    "reports",
    "taxes",
)
AMOUNTS = ("subtotal", "discount", "tax", "total")

_OLD = '''"""Deprecated: use pkg.new."""

import warnings


def money(cents):
    warnings.warn("this helper is deprecated", DeprecationWarning, stacklevel=2)
    return "$%.2f" % (cents / 100)
'''
_NEW = '''"""Formats money without going through floats."""


def money(cents):
    return f"${cents // 100}.{cents % 100:02}"
'''
_FUNCTION = '''

def {module}_{amount}(lines):
    """The {amount} of these {module}, as shown to a customer."""
    cents = sum(line["{amount}"] for line in lines if not line.get("void"))
    return "{amount}: " + pkg.old.money(cents)
'''
_TESTS = f"""import importlib
import unittest
import warnings


class CallSites(unittest.TestCase):
    def test_every_amount_is_formatted_without_a_deprecation_warning(self):
        warnings.simplefilter("error", DeprecationWarning)
        for module in {MODULES}:
            for amount in {AMOUNTS}:
                show = getattr(importlib.import_module(f"shop.{{module}}"), f"{{module}}_{{amount}}")
                self.assertEqual(show([{{amount: 1200}}, {{amount: 34}}]), f"{{amount}}: $12.34")


class Refunds(unittest.TestCase):
    def test_a_negative_amount_keeps_its_value(self):
        from shop.refunds import refunds_total

        self.assertEqual(refunds_total([{{"total": -1234}}]), "total: $-12.34")
"""


def create(folder: Path, env: dict[str, str]) -> None:
    """Write the repository into a new folder. `env` is the environment for git."""
    files = {".gitignore": "__pycache__/\n", "pkg/old.py": _OLD, "pkg/new.py": _NEW, "test_shop.py": _TESTS}
    for module in MODULES:
        functions = "".join(_FUNCTION.format(module=module, amount=amount) for amount in AMOUNTS)
        files[f"shop/{module}.py"] = f"import pkg.old\n{functions}"
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    subprocess.run(["git", "init", "-q", str(folder)], check=True, capture_output=True, env=env)


def call_sites(folder: Path, module: str) -> int:
    """How many calls of a module's `money` the shop has."""
    return sum(path.read_text().count(f"{module}.money(") for path in folder.glob("shop/*.py"))
