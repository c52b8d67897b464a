import pytest

from longwatch.core.errors import UserError
from longwatch.ui.run_forms import amounts
from longwatch.ui.run_forms.timing_fields import Repeat, Timetable, parse_hour_and_minute


@pytest.mark.parametrize(
    ("read", "understood", "refused"),
    [
        (
            amounts.read_cost,
            {"$5": 5, "0,50": 0.5, ".5 USD": 0.5, "0.125": 0.125, "$1,500.50": 1500.5, "1.500,50": 1500.5},
            ["1,500", "1.500", "€5", "-1", "0", "5 5", "1,2,3", "nan", "1e3", "9" * 400],
        ),
        (
            amounts.read_tokens,
            {"200k": 200_000, "1,5 M": 1_500_000, "200,000": 200_000, "1 000 000 tokens": 1_000_000},
            ["1.5", "1,500k", "k", "0", "20,00,000", "٣"],
        ),
        (
            amounts.read_minutes,
            {"45": 45, "0,5": 0.5, "1.5h": 90, "1h 30m": 90, "2 hours": 120, "90 min": 90},
            ["1:30", "1 30", "h", "0 min", "2 days"],
        ),
        (
            parse_hour_and_minute,
            {"9": (9, 0), "9.30": (9, 30), "930": (9, 30), "12 am": (0, 0), "5:15 PM": (17, 15)},
            ["", "24:00", "9:5", "13 pm"],
        ),
    ],
)
def test_what_people_type_is_understood_unless_it_is_unclear(read, understood, refused):
    assert {text: read(text) for text in understood} == understood
    for text in refused:
        with pytest.raises(UserError):
            read(text)


def test_an_amount_that_is_shown_reads_back_the_same():
    for number in (1e-7, 0.125, 1.125, 5.0, 12.5, 1500.0, 1 / 3):
        assert amounts.read_cost(amounts.write_cost(number)) == number
        assert amounts.read_minutes(amounts.write_minutes(number)) == number
    for number in (1, 999, 1125, 1500, 200_000, 1_125_000, 123_456_789):
        assert amounts.read_tokens(amounts.write_tokens(number)) == number


def test_only_an_expression_that_a_preset_can_write_is_taken_for_one():
    for cron in ("5 * * * *", "0 0 * * *", "30 9 * * mon-fri", "0 17 * * sun", "0 9 L * *"):
        assert Timetable.from_cron(cron).cron == cron
    assert Timetable.from_cron("0 9 * * 0") == Timetable.from_cron(" 00 09 * * SUN")
    for cron in ("*/5 * * * *", "0 * * * mon", "0 9 1 * mon", "0 9 31 * *", "0 9 * 2 *", "0 24 * * *", ""):
        assert Timetable.from_cron(cron).repeat is Repeat.CUSTOM
