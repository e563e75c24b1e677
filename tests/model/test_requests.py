from hypothesis import given
from hypothesis import strategies as st

from prockeep import ProckeepError
from prockeep.builds import own_build
from prockeep.model import requests
from prockeep.model.caller import Caller
from prockeep.model.protocol import Envelope, ReceivedCall

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=5,
)


@given(st.sampled_from(sorted(requests.BY_OP)), st.data())
def test_any_arguments_are_refused_or_survive_the_wire(op, data):
    kind = requests.BY_OP[op]
    needed = {
        name: "1" if name in ("pid", "signal") else "x" for name, option in kind.options.items() if option.required
    }
    names = st.sampled_from([*kind.options, "unknown"])
    try:
        request = kind(needed | data.draw(st.dictionaries(names, JSON, max_size=2)))
    except ProckeepError as error:
        assert error.code == "bad_argument"
        return
    sent = ReceivedCall(Envelope(op, "id", request.given(), Caller("/")).encode(own_build())).envelope
    assert repr(kind.from_wire(sent.arguments).given()) == repr(request.given())
