import io
import shlex

import pytest
from PIL import Image
from workbench import words

from gearshift.simulator import call


def png(colour="red"):
    buffer = io.BytesIO()
    Image.new("RGB", (4, 4), colour).save(buffer, "PNG")
    return buffer.getvalue()


def pictures(request):
    return str(request.body).count("image/png")


async def test_a_named_file_is_attached_and_can_be_edited_at_once(bench):
    bench.file("web/a b.txt", "medlar\n")
    bench.file("web/AGENTS.md", "Use pears.")
    bench.file("n.txt", "elm\nrowan\nyew tree\n")
    bench.file("code.txt", "thorn")
    bench.script(call("edit", path="web/a b.txt", old="medlar", new="fig"))
    result = await bench.run('Mend @"web/a b.txt" (@n.txt:2-2), not `@code.txt`, me@code.txt or @property.')
    expected = {"medlar": True, "Use pears.": True, "rowan": True, "yew tree": False, "thorn": False}
    assert {word: word in bench.requests[0].text for word in expected} == expected
    assert result.files_changed == ("web/a b.txt",)


async def test_names_pull_in_nothing_that_read_would_ask_about(bench):
    bench.file(".env", "thorn")
    bench.file("../diary.txt", "thorn")
    bench.file("../photo.png", png())
    bench.file("a.txt", "thorn")
    result = await bench.run("See @.env @../diary.txt ../photo.png", yes=False, attachment="And @a.txt")
    assert ("thorn" in bench.requests[0].text, pictures(bench.requests[0]), len(result.denied)) == (
        False,
        0,
        3,
    )


async def test_attached_files_are_bounded(bench):
    for n in range(20):
        bench.file(f"{n}.txt", words(100_000))
    await bench.run(" ".join(f"@{n}.txt" for n in range(20)))
    assert len(bench.requests[0].text) < 260_000
    assert "no room to attach" in bench.notices()


@pytest.mark.parametrize(
    "written",
    [
        lambda path: shlex.quote(str(path)),
        lambda path: f'"{path}"',
        lambda path: str(path).replace(" ", "\\ ").replace("'", "\\'"),
        lambda path: path.as_uri(),
        lambda path: f"\n{path}\n",
    ],
)
async def test_a_picture_is_found_however_it_was_dropped(bench, written):
    path = bench.file("Jo's shot 9.41\u202fAM.PNG", png())
    await bench.run(f"What's wrong in {written(path)} here?")
    assert pictures(bench.requests[0]) == 1


async def test_a_damaged_picture_stops_the_task_only_if_it_was_given(bench):
    bench.file("logo.png", png()[:30])
    assert (await bench.run(images=[png()[:30]])).exit_status == 2
    assert (await bench.run(images=["gone.png"])).exit_status == 2
    assert bench.requests == []
    assert (await bench.run("Mend @logo.png.", images=[png()])).status == "done"
    assert (pictures(bench.requests[0]), "damaged" in bench.notices()) == (1, True)


def test_run_takes_a_piped_picture_and_a_typed_one_from_anywhere(bench):
    path = bench.file("../shot.png", png("blue")).resolve()
    with bench.file("in.png", png()).open("rb") as stdin:
        process = bench.start("run", f"Compare with {path}.", stdin=stdin)
        process.communicate()
    assert (process.returncode, pictures(bench.requests[0])) == (0, 2)
    bench.cli("run", "-", stdin=f"Look at {path}", status=5)
    assert pictures(bench.requests[1]) == 0


async def test_a_stored_task_that_is_run_again_attaches_nothing_more(bench):
    bench.file("a.txt", "medlar, and see @b.txt")
    bench.file("b.txt", "thorn")
    bench.file("shot.png", png())
    await bench.run("See @a.txt and shot.png", attachment="And @b.txt")
    async with bench.session(resume=True) as session:
        await bench.follow(session.retry())
    again = bench.requests[1]
    assert (again.text.count("medlar"), "thorn" in again.text, pictures(again)) == (1, False, 1)


async def test_a_damaged_picture_is_explained_in_the_users_language_and_to_the_model_in_english(bench):
    bench.file("logo.png", png()[:30])
    bench.script(call("read", path="logo.png"))
    await bench.run("Mend logo.png.", flags={"language": "pt-BR"})
    assert ("damaged" in bench.notices(), "damaged" in bench.requests[1].last) == (False, True)


@pytest.mark.parametrize("name", ["\ud83d", "~\0/a"])
async def test_a_name_that_no_file_can_have_is_only_text(bench, name):
    assert (await bench.run(f"See @{name} and {name}.png")).status == "done"
