"""The magnitudes and units that a quantity can be written with."""

from typing import NamedTuple


class Unit(NamedTuple):
    measures: str
    size: float = 1.0
    """In the smallest or the standard unit of what it measures."""


PERCENT = Unit("percent")
CURRENCIES = ("USD", "EUR", "GBP", "JPY", "INR", "CHF")

MAGNITUDES = {
    spelling: size
    for size, spellings in {
        1e2: "hundred",
        1e3: "thousand thousands k K",
        1e5: "lakh",
        1e6: "million millions mn mln mio M MM",
        1e7: "crore",
        1e9: "billion billions bn bln B",
        1e12: "trillion trillions tn T",
    }.items()
    for spelling in spellings.split()
}

_SPELLINGS: dict[str, dict[float, str]] = {
    "percent": {1: "%|percent|per cent|pct|percentage point|percentage points", 0.01: "bps"},
    "USD": {1: "$|us$|usd|dollar|dollars", 0.01: "cent|cents"},
    "EUR": {1: "€|eur|euro|euros", 0.01: "cent|cents"},
    "GBP": {1: "£|gbp|pound|pounds", 0.01: "pence"},
    "JPY": {1: "¥|jpy|yen"},
    "INR": {1: "₹|inr|rupee|rupees"},
    "CHF": {1: "chf|franc|francs"},
    "length": {
        1e-9: "nm|nanometer|nanometers",
        1e-3: "mm|millimeter|millimeters|millimetre|millimetres",
        1e-2: "cm|centimeter|centimeters|centimetre|centimetres",
        1: "m|meter|meters|metre|metres",
        1e3: "km|kilometer|kilometers|kilometre|kilometres",
        0.0254: "inch|inches",
        0.3048: "ft|foot|feet",
        1609.344: "mi|mile|miles",
    },
    "mass": {
        1e-6: "mcg|µg|microgram|micrograms",
        1e-3: "mg|milligram|milligrams",
        1: "g|gram|grams",
        1e3: "kg|kilo|kilos|kilogram|kilograms",
        1e6: "tonne|tonnes|ton|tons",
        28.3495: "oz|ounce|ounces",
        453.592: "lb|lbs|pound|pounds",
    },
    "volume": {1e-3: "ml", 1: "L|liter|liters|litre|litres", 3.78541: "gallon|gallons"},
    "time": {
        1e-3: "ms|millisecond|milliseconds",
        1: "sec|secs|second|seconds",
        60: "m|min|mins|minute|minutes",
        3600: "h|hr|hrs|hour|hours",
        86_400: "day|days",
        604_800: "week|weeks",
        2_629_800: "month|months",
        31_557_600: "yr|yrs|year|years",
    },
    "data": {
        2**10: "kb|kib|kilobyte|kilobytes",
        2**20: "mb|mib|megabyte|megabytes",
        2**30: "gb|gib|gigabyte|gigabytes",
        2**40: "tb|tib|terabyte|terabytes",
    },
    "frequency": {1: "hz", 1e3: "khz", 1e6: "mhz", 1e9: "ghz"},
    "power": {1: "W|watt|watts", 1e3: "kw|kilowatts", 1e6: "mw|megawatts", 1e9: "gw|gigawatts"},
    "energy": {1: "wh", 1e3: "kwh", 1e6: "mwh", 1e9: "gwh", 1e12: "twh"},
    "charge": {1: "mah"},
    "pixels": {1: "px|pixels", 1e6: "mp|megapixel|megapixels"},
    "speed": {1: "km/h|kph", 1.609344: "mph"},
    "Celsius": {1: "°c|degrees celsius"},
    "Fahrenheit": {1: "°f|degrees fahrenheit"},
}

UNITS: dict[str, tuple[Unit, ...]] = {}
"""What each spelling can mean. One letter keeps its case, so that 5G is not five grams."""
for _measures, _sizes in _SPELLINGS.items():
    for _size, _spellings in _sizes.items():
        for _spelling in _spellings.split("|"):
            UNITS[_spelling] = (*UNITS.get(_spelling, ()), Unit(_measures, _size))


def units_named(spelling: str) -> tuple[Unit, ...]:
    return UNITS.get(spelling if len(spelling) == 1 else spelling.lower(), ())
