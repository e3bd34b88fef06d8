"""The one path that every door uses: `prepare` a request, `record` its reply, `recover`."""

from satchel.engine.cache import cache_of
from satchel.engine.engine import Engine
from satchel.engine.home import Engines, open_engine, open_replica, run_retention, warm_up
from satchel.engine.inputs.keys import carried_keys
from satchel.engine.inputs.memory import ProjectMemory
from satchel.engine.inputs.working_tree import WorkingTree
from satchel.engine.learning import FROM_TRANSCRIPTS, learn_from_transcripts, pauses_in
from satchel.engine.note_requests import NoteRequest
from satchel.engine.notices import logger
from satchel.engine.own_calls import OwnCall
from satchel.engine.pages import title_of
from satchel.engine.pieces import guide_text, restored_words, standing_text
from satchel.engine.prepared import Prepared
from satchel.engine.request import Attempt, Purpose, Request, TryAgainError
from satchel.engine.switches import SWITCHES, switch_key, switched_off
