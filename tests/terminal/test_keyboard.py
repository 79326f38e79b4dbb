"""Keys and reports in the forms that terminals send them."""

import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from terminal.driver import ENTER
from terminal.test_tasks import Held

from gearshift.terminal.full.keyboard import KeyDecoder

KEYS = {
    "\x1b[13;2u": "c-j",
    "\x1b[13;5u": "c-j",
    "\x1b[27;2;13~": "c-j",
    "\x1b[13u": "c-m",
    "\x1b[13;129u": "c-m",
    "\x1b[57414u": "c-m",
    "\x1bOM": "c-m",
    "\x1b[9u": "c-i",
    "\x1b[9;2u": "s-tab",
    "\x1b[27;2;9~": "s-tab",
    "\x1b[127;2u": "c-h",
    "\x1b[127;5u": "escape c-h",
    "\x1b[27u": "escape",
    "\x1b[99;5u": "c-c",
    "\x1b[27;5;99~": "c-c",
    "\x1b[1089::99;5u": "c-c",
    "\x1b[98;3u": "escape b",
    "\x1b[49:33;2u": "!",
    "\x1b[32;2u": " ",
    "\x1b[A": "up",
    "\x1b[1;129:1A": "up",
    "\x1b[1;3D": "escape left",
    "\x1b[3~": "delete",
    "\x1b[200~a\x1b[Ib\x1b[201~": "<bracketed-paste>",
}
MEANINGLESS = [
    *("\x1b[I", "\x1b[O", "\x1b[<0;10;5M", "\x1b[<0;10;5m", "\x1b[M !é", "\x1b[32;10;5M", "\x1b[201~"),
    *("\x1b]11;rgb:0000/0000/0000\x07", "\x1b]52;c;" + "QUJD" * 200 + "\x1b\\", "\x1bP>|kitty(0.36)\x1b\\"),
    *("\x1b_Gi=1;OK\x1b\\", "\x1b[?62;4c", "\x1b[?2026;2$y", "\x1b[?1u", "\x1b[24;80R", "\x1b[99~", "\x1bOz"),
    *("\x1b[13;2:3u", "\x1b[99;6u", "\x1b[99;9u", "\x1b[57441;2u", "\x1b[9999999u", "\x1b[55296u"),
    *("\x1b[1;3A", "\x1b[122;3u", "\x1b[27;5;49~"),
]


def decoded(*pieces):
    decoder = KeyDecoder()
    keys = [key for piece in pieces for key in decoder.feed(piece)] + decoder.flush()
    return " ".join(getattr(key.key, "value", key.key) for key in keys)


def test_each_form_of_a_key_reads_as_that_key():
    assert {sequence: decoded(sequence) for sequence in KEYS} == KEYS


def test_what_has_no_meaning_is_dropped_whole():
    assert [sequence for sequence in MEANINGLESS if decoded("a" + sequence + "b") != "a b"] == []


@given(st.lists(st.sampled_from([*KEYS, *MEANINGLESS, "a", "é", "\r"]), max_size=8), st.integers(1, 9))
def test_input_reads_the_same_however_it_is_split(parts, size):
    data = "".join(parts)
    pieces = [data[start : start + size] for start in range(0, len(data), size)]
    assert decoded(*pieces) == " ".join(filter(None, map(decoded, parts)))


@given(st.text("0123456789;:?<>", max_size=12), st.sampled_from("~ABCHRcmnty"))
def test_no_control_sequence_carries_text_or_acts_as_esc(parameters, final):
    keys = KeyDecoder().feed(f"\x1b[?{parameters}{final}\x1b[1;{parameters}{final}")
    assert not any(key.data for key in keys)
    assert not keys or keys[-1].key != "escape"


@pytest.mark.parametrize(
    ("typed", "keys"),
    [
        ("\x1b", "escape"),
        ("\x1bz", ""),
        ("\x1bb", "escape b"),
        ("\x1bgo", "escape g o"),
        ("\x1b]11;\x03", "c-c"),
    ],
)
def test_esc_is_told_from_alt_and_from_a_broken_sequence(typed, keys):
    assert decoded(typed) == keys


def test_a_sequence_survives_a_short_pause_and_one_that_never_ends_is_forgotten():
    decoder = KeyDecoder()
    assert decoder.feed("\x1b[13") + decoder.flush() == []
    assert [key.key for key in decoder.feed(";2u\x1b]11;") + decoder.flush()] == ["c-j"]
    time.sleep(0.55)
    assert [key.key for key in decoder.feed("a")] == ["a"]


def test_shift_enter_starts_a_line_and_stray_sequences_leave_the_task_and_the_draft_alone(launch, sim):
    reply = Held("All done.")
    sim.script(reply)
    terminal = launch()
    terminal.type("first\x1b[13;2usecond" + ENTER)
    terminal.see("› first\n  second\n")
    terminal.until(reply.reached.is_set)
    terminal.type("dra" + "".join(MEANINGLESS) + "\x1b[15;5~\x1bz\x1b[Ift")
    terminal.see("› draft\n")
    reply.release()
    terminal.see("All done.")
