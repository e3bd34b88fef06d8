"""The bill: what a request cost, what it would have cost without Satchel, and their sums.

A receipt is priced (`pricing`), added up (`tally`, with the `allowance` and the `causes`), turned
into `figures` and put into words (`wording`). Its estimate goes by `base/cache_model.py`.
"""

from satchel.account.allowance import allowance_for, cost_of_a_call
from satchel.account.figures import NOTE, figures_of, only_observed, only_on_plan, split_of
from satchel.account.habits import LONG, Habit, Pauses, last_moment, pause_kind, with_pauses
from satchel.account.pricing import estimate, receipt_for, side_of, with_splits
from satchel.account.quota import own_fits
from satchel.account.running import RunningTotal, Savings, Watcher, watcher_for
from satchel.account.status import StatusWriter, receipts_of
from satchel.account.tally import (
    ENOUGH_REQUESTS,
    MANY_CUTS_AN_HOUR,
    Tallies,
    Tally,
    busiest_hour,
    by_conversation,
    grouped,
    repository,
    thread,
)
from satchel.account.wording import closing_line, details, headline, saved_here, saving
