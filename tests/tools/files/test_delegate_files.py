"""What a delegate answers is written only when it is a whole file."""

import json
import re

import pytest
from workbench import HAIKU

from gearshift.agent.team.delegate_answers import file_content
from gearshift.errors import ToolError
from gearshift.simulator import call

PY = "".join(f"def step_{n}():\n    return {n}\n\n\n" for n in range(20))
JS = "".join(f"// Step {n}\nfunction step{n}() {{\n  return {n};\n}}\n" for n in range(20))
MD = "# Guide\n\n" + "".join(f"Paragraph {n} of the guide.\n\n" for n in range(20))
C = "/*\n" + "".join(f"  Line {n} of the licence\n" for n in range(40)) + "*/\n#define A 1\nint a = A;\n"
RB = "".join(f"def step_{n}(x)\n  x + {n}\nend\n" for n in range(20))
XML = "<items>\n" + "".join(f"  <item>{n}</item>\n" for n in range(20)) + "</items>\n"
RMD = "```{r}\nx <- 1\n```\n\nText.\n\n```{r}\nplot(x)\n```\n"


def without(text, start, end, remark):
    lines = text.split("\n")
    return "\n".join([*lines[:start], remark, *lines[end:]])


REMARKS = [
    "// ... rest unchanged ...",
    "/* el resto sigue igual */",
    "<!-- 以下同じ -->",
    "-- остальное без изменений",
    "# unverändert",
    "; idem",
    "{/* existing code */}",
    "[le reste est inchangé]",
    "…",
]


@pytest.mark.parametrize(
    ("path", "original", "answer"),
    [
        *(("a.js", JS, without(JS, 40, 48, remark)) for remark in REMARKS),
        ("a.py", PY, without(PY, 9, 10, "    # ... unchanged")),
        ("a.md", MD, without(MD, 10, 20, "(Os outros parágrafos ficam iguais.)")),
        ("a.py", PY, f"Here is the file:\n\n```python\n{PY}```\n\nAnything else?"),
        ("a.js", JS, f"```js\n{JS}```\nJ'ai tout corrigé."),
        ("a.js", JS, f"Bitte sehr:\n~~~js\n{JS}~~~"),
        ("a.js", JS, f"```js\n{JS}"),
        ("a.js", JS, f"Here is the updated file:\n{JS}"),
        ("a.py", PY, f"Aquí tienes el archivo.\n{PY}"),
        ("a.md", MD, f"Aqui está:\n\n```\n{MD.replace('Guide', 'Guia')}```"),
        ("a.md", "# Hi\n", "I can't help with that."),
        ("a.md", MD, "申し訳ありませんが、お手伝いできません。"),
        ("a.js", "let a = 1;\n", "Désolé, je ne peux pas."),
        ("a.js", JS, JS[: len(JS) * 3 // 4]),
        ("a.js", JS, JS[:-3]),
        ("a.md", MD, MD[:-45]),
        ("a.json", '{"a": [1, 2]}', '{"a": [1, '),
        ("a.py", PY, "```python\n```"),
        ("a.rb", RB, f"Aqui está o arquivo:\n\n{RB}"),
        ("a.js", JS, f"更新しました。\n{JS}"),
        ("a.js", JS, f"{JS}\nChanges made:\n- Renamed `a`\n"),
        ("Makefile", "CC = cc\nall:\n\t$(CC) a.c\n", "I've set the compiler.\nCC = gcc\nall:\n\t$(CC) a.c\n"),
        ("a.md", MD, f"Segue a tradução:\n\n{MD.replace('Guide', 'Guia')}"),
        ("a.md", MD, f"Voilà :\n```\n{MD.replace('Guide', 'Guia')}```\n- un\n- deux\n- trois\n- quatre\n"),
        ("a.rb", RB, "```diff\n@@ -1,60 +1,60 @@\n" + re.sub("(?m)^(?=.)", " ", RB) + "+end\n```"),
        ("a.js", JS, without(JS, 41, 51, "function step10() { // ... idem")),
        ("a.xml", XML, "".join(XML.splitlines(True)[:-2])),
    ],
    ids=lambda value: value[-12:],
)
def test_what_is_not_the_whole_file_is_declined(path, original, answer):
    with pytest.raises(ToolError):
        file_content(answer, path, original, in_place=True)


@pytest.mark.parametrize(
    ("path", "original", "changed"),
    [
        ("a.py", PY, PY.replace("():", "() -> int:")),
        ("a.py", PY, PY.replace("def step_3():\n    return 3\n", "")),
        ("a.py", PY, PY.replace("    return", "    # The value is unchanged...\n    return")),
        ("a.py", PY, PY.replace("():\n", '():\n    """Use:\n\n    ```\n    step()\n    ```\n    """\n')),
        ("a.js", JS, JS.replace("// Step", "// Passo...")),
        ("a.js", JS, re.sub("//.*\n", "", JS)),
        ("a.js", JS, JS.replace("\n  return", " return").replace(";\n}", "; }")),
        ("a.md", MD, MD.replace("Paragraph", "段落").replace("of the guide.", "。")),
        ("a.md", MD, MD + "```sh\nmake\n```\n"),
        ("a.rst", "Title\n~~~~~\n", "Título\n~~~~~~\n\nMais\n~~~~\n"),
        ("a.Rmd", RMD, RMD.replace("Text", "Texto")),
        ("a.c", C, "// SPDX-License-Identifier: MIT" + C.partition("*/")[2]),
        ("a.c", C, C.partition("*/\n")[2]),
        ("a.js", JS, JS[JS.index("// Step 8") :] + JS[: JS.index("// Step 8")]),
        ("a.js", "f({\n  ...old,\n});\n", "f({\n  ...fresh,\n});\n"),
        ("a.json", json.dumps([[[1] * 20]], indent=4), json.dumps([[[1] * 20]]) + "\n"),
        ("a.md", MD, MD.replace("# Guide\n", "# Guide\n\nRead this first:\n")),
    ],
    ids=lambda value: value[-12:],
)
def test_a_whole_file_is_taken_with_or_without_a_fence_round_it(path, original, changed):
    assert file_content(changed, path, original, in_place=True) == changed
    assert file_content(f"````\n{changed}````", path, original, in_place=True) == changed


def test_the_tag_that_the_input_came_in_is_not_written():
    changed = JS.replace("step", "stage")
    assert file_content(f'<input name="a.js">\n{changed}\n</input>', "a.js", JS, in_place=True) == changed


def in_place(**args):
    return call("model", cmd="delegate", model=HAIKU, prompt="Mend.", each=True, output="{path}", **args)


async def test_the_report_has_line_counts_and_a_name_for_what_was_not_written(bench):
    answers = {"a": f"# New\n{PY}", "b": without(PY, 2, 80, "# ... rest unchanged ...")}
    paths = [bench.file(f"{name}.py", PY) for name in answers]

    def answer(request):
        return answers[re.search(r'name="(\w)', request.text)[1]] if request.model == HAIKU else "Done."

    bench.script(in_place(inputs=["*.py"]), then=answer)
    await bench.run()
    assert [path.read_text() for path in paths] == [answers["a"], PY]
    for part in (
        "1 of 2",
        "a.py (+1 -0 lines, from 80 to 81)",
        "b.py (80 lines)",
        "(3 lines) is kept as output:",
    ):
        assert part in bench.requests[-1].last


@pytest.mark.parametrize(
    ("name", "data"),
    [("a.Rmd", RMD.encode()), ("a.txt", b"\xef\xbb\xbf\na\r\nb\nc\r\n\n"), ("a.py", b"a = 1")],
)
@pytest.mark.parametrize("fenced", [False, True])
async def test_an_unchanged_answer_leaves_the_same_bytes(bench, name, data, fenced):
    path, text = bench.file(name, data), data.decode("utf-8-sig").replace("\r\n", "\n").strip()
    bench.script(in_place(inputs=[name]), f"```\n{text}\n```" if fenced else text)
    await bench.run()
    assert (path.read_bytes(), "as it was" in bench.requests[-1].last) == (data, True)


async def test_lines_that_stay_keep_their_own_endings(bench):
    path = bench.file("a.txt", b"a\r\nb\nc\r\nd\n")
    bench.script(in_place(inputs=["a.txt"]), "A\nb\nc\nc2\nd")
    await bench.run()
    assert path.read_bytes() == b"A\r\nb\nc\r\nc2\nd\n"


async def test_an_old_copy_of_a_file_is_not_written_over_it(bench):
    path = bench.file("a.txt", "quince\n")
    rewrite = call("model", cmd="delegate", model=HAIKU, prompt="Mend.", inputs=["output:1"], output="a.txt")
    bench.script(call("read", path="a.txt"), call("write", path="a.txt", content="medlar\n"), rewrite)
    await bench.run()
    assert ("a.txt has changed" in bench.requests[-1].last, path.read_text()) == (True, "medlar\n")


async def test_an_unchanged_answer_for_a_new_file_has_its_inputs_bytes(bench):
    data = bench.file("a.txt", b"\xef\xbb\xbfa\r\nb\n").read_bytes()
    copy = call("model", cmd="delegate", model=HAIKU, prompt="Mend.", inputs=["a.txt"], output="out/{path}")
    bench.script(copy, "a\nb")
    await bench.run()
    assert (bench.work / "out/a.txt").read_bytes() == data
