"""Writes assets/exchanges.json: the main exchanges' hours, half days and holidays, from exchange_calendars.

python tools/make_exchanges.py
"""

import json
from collections import defaultdict
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import exchange_calendars

OUT = Path(__file__).parent.parent / "assets/exchanges.json"
FIRST, LAST = date(2000, 1, 1), date(2035, 12, 31)

# The market identifier code, the name, other codes with the same calendar, the suffixes that vendors give its tickers,
# and other names of its time zone.
EXCHANGES = [
    ("XNYS", "New York", "NYSE XNAS NASDAQ XASE", "US", "US/Eastern EST5EDT"),
    ("XTSE", "Toronto", "TSX XTSX", "TO CN NE", "Canada/Eastern America/Montreal"),
    ("XMEX", "Mexico City", "", "MX", "Mexico/General"),
    ("BVMF", "São Paulo", "B3", "SA", "Brazil/East"),
    ("XLON", "London", "LSE", "L IL UK", "GB"),
    ("XDUB", "Dublin", "", "IR", "Eire"),
    ("XETR", "Xetra", "XETRA", "DE", ""),
    ("XFRA", "Frankfurt", "", "F", ""),
    ("XPAR", "Paris", "", "PA", ""),
    ("XAMS", "Amsterdam", "", "AS", ""),
    ("XBRU", "Brussels", "", "BR", ""),
    ("XLIS", "Lisbon", "", "LS", "Portugal"),
    ("XMAD", "Madrid", "", "MC", ""),
    ("XMIL", "Milan", "", "MI", ""),
    ("XSWX", "Zurich", "SIX", "SW", ""),
    ("XWBO", "Vienna", "", "VI", ""),
    ("XSTO", "Stockholm", "", "ST", ""),
    ("XCSE", "Copenhagen", "", "CO", ""),
    ("XHEL", "Helsinki", "", "HE", ""),
    ("XOSL", "Oslo", "", "OL", ""),
    ("XWAR", "Warsaw", "", "WA", "Poland"),
    ("XIST", "Istanbul", "", "IS", "Turkey Asia/Istanbul"),
    ("XJSE", "Johannesburg", "JSE", "JO", ""),
    ("XBOM", "Mumbai", "BSE XNSE NSE", "BO NS", "Asia/Kolkata Asia/Calcutta"),
    ("XSHG", "Shanghai and Shenzhen", "SSE XSHE SZSE", "SS SH SZ BJ XSHG XSHE", "PRC Asia/Chongqing"),
    ("XHKG", "Hong Kong", "HKEX", "HK", "Hongkong"),
    ("XTAI", "Taipei", "TWSE", "TW TWO", "ROC"),
    ("XKRX", "Seoul", "KRX", "KS KQ", "ROK"),
    ("XTKS", "Tokyo", "JPX", "T JP", "Japan"),
    ("XSES", "Singapore", "SGX", "SI", "Singapore"),
    ("XKLS", "Kuala Lumpur", "", "KL", ""),
    ("XBKK", "Bangkok", "", "BK", ""),
    ("XIDX", "Jakarta", "", "JK", ""),
    ("XASX", "Sydney", "ASX", "AX", "Australia/NSW Australia/Melbourne"),
    ("XNZE", "Wellington", "NZX", "NZ", "NZ"),
]


def facts(code: str, name: str, codes: str, suffixes: str, zones: str) -> dict[str, Any]:
    kind = type(exchange_calendars.get_calendar(code))
    first = max(FIRST, kind.bound_min().date() if kind.bound_min() else FIRST)
    last = min(LAST, kind.bound_max().date() if kind.bound_max() else LAST)
    calendar = exchange_calendars.get_calendar(code, start=first, end=last)

    def regular(times: Any, day: date) -> str:
        return [time for start, time in times if start is None or start.date() <= day][-1].strftime("%H:%M")

    starts = {start.date() for start, _ in [*calendar.open_times, *calendar.close_times] if start is not None}
    changes = [first, *sorted(start for start in starts if start > first)]
    hours = [[str(day), regular(calendar.open_times, day), regular(calendar.close_times, day)] for day in changes]
    closes = {day.date(): at.tz_convert(calendar.tz).strftime("%H:%M") for day, at in calendar.closes.items()}
    holidays, half_days = defaultdict(list), {}
    for day in (first + timedelta(days) for days in range((last - first).days + 1)):
        if day not in closes and day.weekday() < 5:
            holidays[day.year].append(f"{day:%m%d}")
        elif day in closes and closes[day] < regular(calendar.close_times, day):
            half_days[str(day)] = closes[day]
    return {
        "codes": [code, *codes.split()],
        "name": name,
        "suffixes": suffixes.split(),
        "zones": list(dict.fromkeys([str(calendar.tz), *zones.split()])),
        "hours": hours,
        "known_until": str(last),
        "half_days": half_days,
        "holidays": {year: " ".join(days) for year, days in holidays.items()},
    }


def main() -> None:
    rows = [json.dumps(facts(*exchange), ensure_ascii=False, separators=(",", ":")) for exchange in EXCHANGES]
    OUT.write_text("[\n" + ",\n".join(rows) + "\n]\n", encoding="utf-8")


if __name__ == "__main__":
    main()
