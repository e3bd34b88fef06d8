from satchel.context.edits import SEAM, Edits, view
from satchel.context.items import Item, Kind, Step


def log(*steps):
    """Each step is words such as "call result typed". An item's key is its word and its step."""
    made = [Step(number, f"step{number}") for number in range(len(steps))]
    for step, words in zip(made, steps, strict=True):
        for word in words.split():
            step.add(Item(Kind[word.upper()], (0, 0), key=f"{word}{step.number}"))
    return made


def shown(steps, **edits):
    pieces = (piece for piece in view(steps, Edits(**edits)) if piece != SEAM)
    return " ".join(piece.text or piece.item.key for piece in pieces)


def test_a_step_that_is_left_out_leaves_only_what_the_user_said():
    steps = log("typed", "call result", "said typed", "call result")
    assert shown(steps, left_out={"step1", "step2"}) == "typed0 typed2 call3 result3"


def test_a_system_entry_moves_behind_the_user_s_messages_that_now_follow_it():
    steps = log("system typed system", "said typed", "call result")
    assert shown(steps, left_out={"step1"}) == "system0 typed0 typed1 system0 call2 result2"


def test_notes_follow_the_results_and_the_preface_follows_the_system_prompt():
    steps = log("system typed", "call result typed")
    edits = {"preface": "P", "notes": {"step1": "N"}, "texts": {"result1": "T"}}
    assert shown(steps, **edits) == "system0 P typed0 call1 T N typed1"


def test_thinking_is_dropped_up_to_a_step_and_no_further():
    steps = log("typed", "thinking call result", "thinking call result")
    expected = "typed0 call1 result1 thinking2 call2 result2"
    assert shown(steps, drop_thinking_through="step1") == expected
