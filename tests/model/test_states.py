from itertools import product

from prockeep.model.jobs import LIVE, State
from prockeep.model.lifecycle import TRANSITIONS, Trigger

CELLS = {(state, trigger): following for state, row in TRANSITIONS.items() for trigger, following in row.items()}


def test_every_cell_of_the_transition_table_is_decided():
    assert set(CELLS) == set(product(State, Trigger))


def test_every_state_is_reached_and_every_trigger_is_used():
    assert set(CELLS.values()) == {*State, None}
    assert {trigger for (_, trigger), following in CELLS.items() if following} == set(Trigger)


def test_only_a_restart_changes_an_ended_state():
    for (state, trigger), following in CELLS.items():
        if state not in LIVE and trigger is not Trigger.REQUEUED:
            assert following in (None, state)
