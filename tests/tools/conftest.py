import pytest
from tools.toolbench import ToolBench


@pytest.fixture
async def toolbench(tmp_path):
    """Makes tool benches, which share one repository and one store."""
    top, made = tmp_path.resolve(), []
    for folder in ("objects", "refs"):
        (top / "work/.git" / folder).mkdir(parents=True)
    (top / "work/.git/HEAD").write_text("ref: refs/heads/main\n")
    (top / "work/.git/config").write_text("[core]\n\trepositoryformatversion = 0\n")

    def make(**options):
        made.append(ToolBench(top, **options))
        return made[-1]

    yield make
    for one in made:
        await one.worktree.aclose()
        one.log.close()
        one.store.close()


@pytest.fixture
def b(toolbench):
    """A tool bench with the default settings."""
    return toolbench()
