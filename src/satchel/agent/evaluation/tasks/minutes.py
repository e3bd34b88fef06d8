"""Facts spread over many documents, where a later one changes or undoes an earlier one."""

import json
from random import Random

from ._kit import NOUNS, Texts, require_json

PROMPT = """\
minutes/ holds a committee's minutes, in order. Work out the quota of each team after the last \
meeting. Every quota starts at 100, and only what the committee carried counts. Write quotas.json, \
an object from the name of each team that the minutes mention to its quota."""

_TEAMS = NOUNS[:6]
_PEOPLE = ("Amara", "Bruno", "Chen", "Dagny", "Emeka", "Farah")
_CARRIED = ("Nobody objected.", "It passed, four to two.", "The chair's casting vote was for it.")
_LOST = ("It was put off.", "It fell, two to four.", "It was withdrawn before the vote.")
_CHATTER = (
    "{who} reported that {team} used {n} units in the week, and saw no need for a vote on that.",
    "{who} recalled that another firm gives its {team} team a quota of {n}; this was only noted.",
    "The forecast for {team} stands at {n}, which {who} thinks too hopeful for the time of year.",
    "{who} will write to {team} about invoice {n}, as their reply to the last letter was unclear.",
)


def story() -> tuple[Texts, Texts]:
    random, minutes = Random("minutes"), {}
    quotas = dict.fromkeys(_TEAMS, 100)
    for number in range(1, 61):
        team, other = random.sample(_TEAMS, 2)
        n = random.randint(5, 40)
        motion, change = random.choice(
            [
                (f"raise the quota of {team} by {n}", {team: quotas[team] + n}),
                (f"give {team} whatever {other} has now, and {n} more", {team: quotas[other] + n}),
                (
                    f"take {n} from the quota of {other} and hand it to {team}",
                    {team: quotas[team] + n, other: quotas[other] - n},
                ),
                (
                    f"let {team} and {other} trade quotas",
                    {team: quotas[other], other: quotas[team]},
                ),
            ]
        )
        carried = random.random() < 0.6
        quotas |= change if carried else {}
        lines = [
            random.choice(_CHATTER).format(
                who=random.choice(_PEOPLE), team=random.choice(_TEAMS), n=random.randint(50, 300)
            )
            for _ in range(24)
        ]
        outcome = random.choice(_CARRIED if carried else _LOST)
        asks = random.choice(("moved to", "wanted to", "put it that the committee should"))
        lines.insert(random.randrange(24), f"{random.choice(_PEOPLE)} {asks} {motion}. {outcome}")
        minutes[f"minutes/{number:02}.md"] = "\n".join([f"# Meeting {number}", "", *lines, ""])
    return minutes, {"quotas.json": json.dumps(quotas)}


def check(files: Texts, solution: Texts) -> None:
    require_json(solution)
