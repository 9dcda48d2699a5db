from types import SimpleNamespace

import pytest

from oarlock.protocol.errors import UsageError
from oarlock.protocol.findings import error
from oarlock.serving import remote


def test_an_error_in_a_sent_file_names_the_option_and_not_our_folder():
    def stream(inputs, folder, options):
        raise UsageError(error("bad-option", f"{options['lexicon']}:1: no such phone", ""))

    with pytest.raises(UsageError) as refusal:
        remote.predict(SimpleNamespace(stream=stream), [], {"lexicon": b"blorp QQQ"})
    assert remote.message_of(refusal.value) == "[bad-option] lexicon:1: no such phone"
