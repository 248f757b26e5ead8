import pytest

from omh_lib.common.statistics import mcnemar, wilson


# Worked out by solving (share - p)² = 1.96² p (1 - p) / total for p.
@pytest.mark.parametrize(
    ("passed", "total", "interval"),
    [
        (81, 263, (0.2553, 0.3662)),
        (15, 148, (0.0624, 0.1605)),
        (0, 20, (0, 0.1611)),
        (1, 29, (0.0061, 0.1718)),
        (20, 20, (0.8389, 1)),
        (0, 0, (0, 1)),
    ],
)
def test_wilson(passed, total, interval):
    assert wilson(passed, total) == pytest.approx(interval, abs=0.00005)


def test_wilson_reaches_its_ends_exactly():
    assert {(wilson(0, total)[0], wilson(total, total)[1]) for total in range(200)} == {(0, 1)}


@pytest.mark.parametrize(
    ("first", "second", "p"),
    [(0, 0, 1), (1, 0, 1), (3, 3, 1), (6, 0, 2 / 64), (1, 9, 2 * (1 + 10) / 1024), (8, 2, 2 * (1 + 10 + 45) / 1024)],
)
def test_mcnemar(first, second, p):
    assert mcnemar(first, second) == mcnemar(second, first) == p


def test_mcnemar_takes_more_samples_than_a_float_has_room_for():
    assert mcnemar(1045, 955) == pytest.approx(0.0466, abs=0.0002)  # the normal curve, at z = 89 / sqrt(2000)
