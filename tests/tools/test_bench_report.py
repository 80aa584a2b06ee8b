"""The benchmark's verdicts."""

import pytest

from bench.model import Result, Row, Target
from bench.report import target_line


@pytest.mark.parametrize("reference, limit, verdict", [
    (None, 100, "missed by 15.0%"), (None, 115, "met"),
    ("peer", 0.9, "missed by 10.0%"), ("peer", 1.0, "met"),
])
def test_a_miss_is_measured_on_the_value_that_decides(reference, limit, verdict):
    target = Target("pause", "ms", "midlane", reference, "at most", limit)
    rounds = [{"midlane": {"ms": ms}, "peer": {"ms": 100}} for ms in (91, 99, 115)]
    assert target_line(Result(Row("row", "", {}, [target]), rounds), target)[-1] == verdict
