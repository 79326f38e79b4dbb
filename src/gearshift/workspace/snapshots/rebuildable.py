"""The dependency, build and cache folders, which commands may destroy and snapshots leave out."""

import os

ALWAYS_REBUILDABLE = frozenset(
    {
        *("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".tox", ".nox"),
        *(".import_linter_cache", ".coverage", "node_modules", ".eslintcache", ".DS_Store"),
    }
)
"""Names that only tools use. What git tracks in these is still kept."""

REBUILDABLE_IF_IGNORED = frozenset(
    {
        *(".venv", "venv", ".eggs", "__pypackages__", "site-packages", "htmlcov", ".pixi", ".direnv"),
        *("bower_components", ".pnpm-store", ".yarn", ".next", ".nuxt", ".svelte-kit", ".astro", ".angular"),
        *(".turbo", ".parcel-cache", ".vite", ".nx", ".expo", ".docusaurus", ".nyc_output", "coverage"),
        *("target", "build", "_build", ".build", "dist", "dist-newstyle", "obj", "_site", ".cache"),
        *("vendor", "deps", "Pods", "DerivedData", ".gradle", ".bundle", ".dart_tool", ".stack-work"),
        *(".terraform", ".zig-cache", "zig-out", "CMakeFiles", "cmake-build-debug", "cmake-build-release"),
    }
)
"""Names that a folder of source files can have too, so they count only where git ignores them."""

_ENDINGS = (".egg-info", ".tsbuildinfo")
_SURE_MARKERS = ("CACHEDIR.TAG", "pyvenv.cfg", "conda-meta")


def is_rebuildable(path: str, *, ignored: bool) -> bool:
    """Whether a tool can make this folder or file again. `ignored` says whether git ignores it."""
    name = os.path.split(path)[1]
    if name in ALWAYS_REBUILDABLE or (
        ignored and (name in REBUILDABLE_IF_IGNORED or name.endswith(_ENDINGS))
    ):
        return True
    markers = (*_SURE_MARKERS, "CMakeCache.txt") if ignored else _SURE_MARKERS
    return any(os.path.lexists(f"{path}/{marker}") for marker in markers)
