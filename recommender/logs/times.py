"""Epochs and dates, as people write them."""

import time
from zoneinfo import ZoneInfo

import polars as pl

from recommender.logs.numbers import with_point
from recommender.logs.rows import Rows
from schemas.codec import MAX_AHEAD_MS
from schemas.errors import InputError

PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
EARLIEST_S, LATEST_S = 6 * 10**8, 10**11
"""1989 to 5138. Within that span, the size of an epoch tells its unit."""
EXACT_DIGITS = 10
"""An epoch with an exponent needs this many digits to name a second."""

DATES = ("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d %b %Y", "%b %d, %Y")
CLOCKS = (" %H:%M:%S%.f", " %H:%M", " %I:%M:%S %p", " %I:%M %p")
ORDERS = DAY_FIRST, MONTH_FIRST = "%d/%m/%Y", "%m/%d/%Y"
SLASHED = r"^(\d\d?)[/-](\d\d?)[/-](\d{4})"
RESPELLINGS = (
    (r"(\d)(?:[Tt]|,\s+|\s\s+)(\d\d?:)", "${1} ${2}"),
    (r"(:\d\d),(\d)", "${1}.${2}"),
    (r"\s*(?:UTC|GMT|[Zz])$", "+00:00"),
    (r"\s+(?:UTC|GMT)?([+-]\d\d:?\d\d)$", "${1}"),
)


class Clock:
    """Reads one file's times. What its first rows leave no doubt about holds for the rest."""

    def __init__(self, date_format: str | None = None, time_zone: str | None = None) -> None:
        try:
            ZoneInfo(time_zone or "UTC")
        except (KeyError, ValueError, OSError):
            raise InputError(f"{time_zone!r} is no time zone. Name one like Europe/Berlin.") from None
        self.zone = time_zone
        self.unit = date_format if date_format in PER_SECOND else None
        self.order = date_format if date_format in ORDERS else None
        self.given = None if self.unit or self.order else date_format
        self.formats = [self.given] if self.given else _formats(*filter(None, (self.order, *DATES)))
        self.settled = False
        self.notes: set[str] = set()

    def read(self, rows: Rows) -> None:
        rows.require("timestamp")
        if rows.frame["timestamp"].cast(pl.Int64, strict=False).has_nulls():
            self._skip_spreadsheet_numbers(rows)
            if not self.given and not self.order:
                self._settle_day_and_month(rows)
        times = self.parse(rows.frame["timestamp"])
        ahead = times > time.time() * 1000 + MAX_AHEAD_MS
        rows.skip(ahead, "timestamp is in the future; check --time-zone and --date-format", "timestamp")
        how = (
            f"in the format {self.given}"
            if self.given
            else "an epoch or a known form of date; give --date-format"
        )
        rows.convert("timestamp", times.filter(~ahead.fill_null(False)), f"timestamp is not {how}")
        for note in sorted(self.notes):
            rows.tally.note(note)

    def parse(self, texts: pl.Series) -> pl.Series:
        """Epoch milliseconds, or null."""
        times = texts.clear(len(texts)).cast(pl.Int64) if self.given else self._epochs(texts)
        left = times.is_null().arg_true()
        if len(left) and not self.given:
            texts = texts.str.replace(SLASHED, "${1}/${2}/${3}")
            for old, new in RESPELLINGS:
                texts = texts.str.replace(old, new)
        for form in self.formats[:]:
            if left.is_empty():
                break
            found = self._dates(texts.gather(left), form)
            if found.count():
                times, left = times.scatter(left, found), left.filter(found.is_null())
                self.formats.sort(key=lambda other, form=form: other != form)  # type: ignore[misc]
        return times

    def _epochs(self, texts: pl.Series) -> pl.Series:
        numbers = pl.DataFrame({"text": texts, "whole": texts.cast(pl.Int64, strict=False)})
        whole, real = pl.col("whole"), pl.col("real")
        numbers = numbers.with_columns(real=whole.cast(pl.Float64))
        if numbers["whole"].has_nulls() and not texts.str.contains(":", literal=True).all():
            numbers = numbers.with_columns(real=with_point(pl.col("text")).cast(pl.Float64, strict=False))
        if not self.settled and not self.unit and numbers["whole"].count():
            self.settled = True
            small = whole.is_between(0, EARLIEST_S).mean() > 0.2
            if numbers.select(small & (whole.median() < LATEST_S)).item():
                self.unit = "ms"
                self.notes.add(
                    "Timestamps too small to be dates were read as ms; --date-format s reads seconds."
                )
        times = []
        for per in [PER_SECOND[self.unit]] if self.unit else PER_SECOND.values():
            exact = whole * 1000 if per == 1 else whole // (per // 1000)
            near = (real * 1000 / per + 0.001).floor().cast(pl.Int64, strict=False)
            fits = (real / per).is_between(0 if self.unit else EARLIEST_S, LATEST_S)
            times.append(pl.when(fits).then(exact.fill_null(near)))
        return numbers.select(pl.coalesce(times)).to_series()

    def _dates(self, texts: pl.Series, form: str) -> pl.Series:
        try:
            dates = texts.str.to_datetime(form, time_unit="ms", strict=False)
        except pl.exceptions.PolarsError as error:
            raise InputError(f"Cannot use the date format {form!r}: {error}") from error
        if isinstance(dates.dtype, pl.Datetime) and dates.dtype.time_zone is None:
            zone = "UTC" if form == "%s" else self.zone or "UTC"
            dates = dates.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
            if dates.count() and not self.zone:
                self.notes.add("Dates without a zone were read as UTC; --time-zone names another.")
        times = dates.dt.epoch("ms")
        return pl.select(pl.when(times >= 0).then(times)).to_series()

    def _settle_day_and_month(self, rows: Rows) -> None:
        slashed = rows.frame.filter(pl.col("timestamp").str.contains(SLASHED))
        parts = [slashed["timestamp"].str.extract(SLASHED, n).cast(pl.Int64, strict=False) for n in (1, 2)]
        day_first, month_first = ((part > 12).any() for part in parts)
        if day_first != month_first:
            self.order = DAY_FIRST if day_first else MONTH_FIRST
            self.formats = _formats(self.order) + self.formats
            self.notes.add(f"Dates were read as {'day/month' if day_first else 'month/day'}/year.")
        elif slashed.height and (slashed.height * 2 > rows.frame.height or day_first):
            raise InputError(
                f"{rows.place(*slashed.select('line', 'timestamp').row(0))} is ambiguous: the day may come "
                f"before the month or after it. Give --date-format {DAY_FIRST} or --date-format {MONTH_FIRST}"
            )

    def _skip_spreadsheet_numbers(self, rows: Rows) -> None:
        if not self.unit and not self.given:
            cause = "timestamp is a spreadsheet's day number; format that column as dates and times"
            rows.skip(pl.col("timestamp").str.contains(r"^[345]\d{4}[.,]\d+$"), cause, "timestamp")
        # A round number may be exact, if the numbers around it show all their digits.
        digits = rows.frame["timestamp"].str.extract(r"^(\d[.,]?\d*)[eE]\+?\d+$").str.len_bytes() - 1
        if digits.count() and (digits < EXACT_DIGITS).all():
            cause = (
                "a spreadsheet rounded timestamp; export again with that column as text or as whole numbers"
            )
            rows.skip(digits.is_not_null(), cause, "timestamp")


def _formats(*dates: str) -> list[str]:
    timed = [date + clock + zone for date in dates for clock in CLOCKS for zone in ("", "%#z")]
    return [*timed, *dates]


def parse_time(text: str, time_zone: str | None = None) -> int:
    """An ISO date, with or without a time, or an epoch, as epoch milliseconds."""
    clock = Clock(time_zone=time_zone)
    clock.settled = True  # a small number, such as a year, is a mistake here
    found = clock.parse(pl.Series([text.strip()]))[0]
    if found is None:
        raise InputError(
            f"{text!r} is not a time. Write it like 2024-03-04, 2024-03-04T15:30 or 1709566200000."
        )
    return int(found)
