"""The words by which headers name quantities and units."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

from edgeaq.quantities import QUANTITIES, Basis
from trainer.tables.options import DEW_POINT

# Patterns match `plain` text. The first quantity that matches is the one meant.
_NAMES = {
    "pm25": r"(pm|mp) ?(2[ .,p]?5|02)|细颗粒物|細懸浮微粒|초미세먼지(농도)?|fine partic\w+( matter)?|"
    r"particulate matter (< ?)?2[ .]5( ?um)?",
    "pm1": r"(pm|mp) ?(1[ .,p]0|0?1)|particulate matter (< ?)?1( 0)?( ?um)?",
    "pm10": r"(pm|mp) ?10([ .,p]?0)?|可吸入颗粒物|미세먼지(농도)?|particulate matter (< ?)?10( ?um)?",
    "no2": r"no ?2|nitrogen dioxide|二氧化氮",
    "so2": r"so ?2|sul(f|ph)ur dioxide|二氧化硫",
    "o3": r"o ?3|ozon[eo]?|臭氧",
    "co": r"co(?! 2)|carbon monoxide|一氧化碳",
    DEW_POINT: r"dew ?p(oint|t)?( temp\w*)?|dp|露点(温度)?|taupunkt",
    "temperature": r"temp(eratur[ea]?)?|atmp|^at|tavg|t2m|温度|气温",
    "humidity": r"(relative ?)?humidity|hum(id)?|rel ?hum|rh(um)?|h?umidade?|humedad|humidite|(luft)?feuchte|"
    r"(luft)?feuchtigkeit|湿度",
    "pressure": r"pres(s|sure|sao|sion|ion)?|bp|baro(meter)?|(luft)?druck|大?气压|压强|(?<=avg )p",
    "wind_speed": r"wind ?speed|wind|ws(pd|pm)?|windgeschwindigkeit|风速",
    "precipitation": r"precip\w*|prcp|rain(fall)?|niederschlag|chuva|降[水雨]量?|雨量",
}
_PER_CUBIC_METRE = r"g(rams?)?[ /.·]*(per )?(n?m ?\^?[-−]?[3?]|cubic met(er|re))"
_CONCENTRATIONS = {
    "µg/m³": rf"(u|micro|mc|\?){_PER_CUBIC_METRE}|微克(/|每)立方米",
    "mg/m³": rf"m(illi)?{_PER_CUBIC_METRE}|毫克(/|每)立方米",
    "ppb": r"ppbv?|parts per billion",
    "ppm": r"ppmv?|parts per million",
}
# By the quantity's own unit: the spellings of each unit that it may come in.
_UNITS = {
    "µg/m³": _CONCENTRATIONS,
    "mg/m³": _CONCENTRATIONS,
    "°C": {
        "°C": r"(° ?|o|deg(rees?)? ?)?(c|celsius|centigrade)|摄氏度",
        "°F": r"(° ?|o|deg(rees?)? ?)?(f|fahrenheit)|华氏度",
        "K": r"k|kelvin",
    },
    "%": {"%": r"% ?(rh)?|percent( relative humidity)?|pct", "fraction": "fraction"},
    "hPa": {
        "hPa": r"h ?pa|mb(ar)?|millibars?|百帕",
        "kPa": "k ?pa",
        "Pa": "pa|pascals?",
        "mmHg": "mm ?hg",
        "inHg": "in ?hg",
    },
    "m/s": {
        "m/s": r"m[/ ]?s( ?-1)?|mps|met(er|re)s/second|米/秒",
        "km/h": r"km[/ ]?hr?|kph",
        "mph": r"mph|mp/h|miles/hour",
        "kn": r"kn|kts?|knots",
    },
    "mm/h": {
        "mm/h": r"mm[/ ]hr?",
        "in/h": r"in[/ ]hr?",
        "mm": r"mm|millimet(er|re)s|毫米",
        "in": r"in|inch(es)?",
    },
}

# A header with one of these is about the quantity, and is not the quantity.
_INDEX = r"i?aqi|caqi|aqhi|index|indices|指数|iqa"
_COUNT = (
    r"counts?|cnt|num(b|ber)?\d*|nc|pn|particles|pcs|个|dl|cm-?3|ft3|cc|"
    r"# ?/\S*|\(#\)|(?<=/)[\d. ]*(l|ml|cf|lit(er|re))"
)
_NOT_THE_QUANTITY = (
    rf"{_INDEX}|now ?cast|calibrated|excluded|forecast|pred\w*|level|category|rank|等级|级别|"
    rf"{_COUNT}|ratio|m?v|ohms?|adc|we|aux|ae|op[12]|offset|"
    r"max(imum)?|min(imum)?|最[高低大小]|low|high|lower|upper|std|stdev|sd|var|err(or)?|"
    r"24 ?h(our|r)?|rolling|"
    r"flags?|status|qc|qa|quality code|valid(ity)?|units?|id|dir(ection)?|wd|chill|gusts?|probability|"
    r"abs(olute)?|specific|vapou?r|sea ?level|msl|feels|apparent|heat|bulb|"
    r"ph|cond|cpu|board|chip|internal|battery|soil|water"
)
_ADJUSTED = r"corr(ected)?|comp(ensated)?|cal|adj(usted)?|epa|alt|8 ?h(our|r)?|8 ?小时"
_FILLER = (
    r"raw|avg|average|mean|conc(entration)?|value|mass|hourly|daily|1 ?hr?|rel(ative|ativa)?|air|ambient|"
    r"outdoor|current|local conditions|lc|channel|ch|浓度|日?平?均值?|相对|in"
)
_BASES: dict[Basis, str] = {"cf1": r"cf ?=?1|standard", "atmospheric": r"(cf )?atm(ospheric)?|env"}

TIME_WORDS = (
    r"[a-z]*datetime[a-z]*|(utc|local)?date(utc|local)?|time(stamp)?|ts|dt|yyyymmdd|when|epoch|unix(time)?|utc|gmt|local|"
    r"created|last (changed|updated)|日期|时间|时刻|時間|日時|日付|(측정)?(일시|일자)|"
    r"datum|(uhr)?zeit(stempel)?|data|hora|fecha|heure"
)

_LABEL = "( ?(id|name|code|number|num|no|index|aqs|名称?|编[码号]|명|코드))?"
PLACE = (
    r"(local )?(station|site|location|city|county|estacao|estacion|"
    rf"城市|站点|监测点|点位|測站|측정소){_LABEL}"
)
INSTRUMENT = (
    rf"(sensors?|device|node|instrument|serial|设备){_LABEL}|(unit|monitor) id|mac( address)?|poc|channel|"
    r"sampling ?point|(sample )?duration"
)
_BLANK = re.compile(r"|[-–—.?/]+|#?n/?a|nan|nat|null|none", re.IGNORECASE)


def is_blank(cell: str) -> bool:
    return _BLANK.fullmatch(cell) is not None


def _word(pattern: str) -> str:
    """Return the pattern as a whole word. Chinese has no spaces, so it may stand right beside it."""
    return rf"(?<![a-z0-9])(?:{pattern})(?![a-z0-9])"


def has_word(pattern: str, text: str) -> bool:
    return re.search(_word(pattern), text) is not None


def _without(pattern: str, text: str) -> str:
    return re.sub(_word(pattern), " ", text)


@lru_cache(maxsize=4096)
def plain(header: str) -> str:
    """Return lower case without accents, and spaces between words: `avgTemp_℃` gives `avg temp °c`."""
    text = re.sub(r"(?i)</?su[bp]>", "", header[:200]).replace("º", "°")
    text = "".join(sign for sign in unicodedata.normalize("NFKD", text) if not unicodedata.combining(sign))
    text = unicodedata.normalize("NFC", text)  # which puts Korean syllables together again
    text = re.sub(r"(?<=[a-z0-9])(?=[A-Z][a-z]{2})|(?<=UTC)(?=[A-Z])", " ", text).lower().replace("μ", "u")
    text = re.sub(r"_|(?<=[a-z])[-.](?=[a-z])|(?<=[a-z0-9])(?=[°%\u4e00-\u9fff])", " ", text)
    text = re.sub(r"\b(avg|mean|max|min)(?=temp|rh\b|ws\b|p\b)|(temp)(?=[cf]\b)", r"\1\2 ", text)
    return " ".join(re.sub(r"(?<=[\u4e00-\u9fff])(?=[a-z0-9])", " ", text).split())


@dataclass(frozen=True)
class Meaning:
    """What a header says of its column."""

    quantity: str
    is_reference: bool = False
    basis: Basis | None = None
    channel: str = ""
    doubt: int = 0  # of several columns for one quantity, the least doubtful is read
    is_raw: bool = False


def is_index(header: str) -> bool:
    # AQS calls its parameter 88502, a concentration, "Acceptable PM2.5 AQI & Speciation Mass".
    return has_word(_INDEX, plain(header)) and "speciation" not in plain(header)


def not_mass(text: str) -> str | None:
    """Return what a header or a unit says that its values are, if that is no concentration."""
    if is_index(text):
        return "an index"
    is_count = has_word(_COUNT, plain(text)) and not unit_in(text, "pm25")
    return "a particle count" if is_count else None


def named_quantity(header: str) -> str | None:
    return next((name for name, pattern in _NAMES.items() if has_word(pattern, plain(header))), None)


def meaning_of(header: str) -> Meaning | None:
    quantity = named_quantity(header)
    if quantity is None:
        return None
    text = plain(header).replace("aqi & speciation", "")
    rest = _without("|".join(_units_of(quantity).values()), _without(_NAMES[quantity], text))
    rest = re.sub(r"\d+ ?min(ute)?s?\b", "", rest)  # the span of an average, not a minimum
    if has_word(_NOT_THE_QUANTITY, rest):
        return None
    is_reference = has_word("ref(erence)?", rest)
    basis = next((name for name, pattern in _BASES.items() if has_word(pattern, rest)), None)
    channel = re.search(_word("[ab]"), rest)
    unknown = _without("|".join([_FILLER, "ref(erence)?|[ab]", *_BASES.values()]), rest)
    if not quantity.startswith("pm") and re.search(r"[(\[] *[^\W\d][^\d)\]]*\d?[)\]]", unknown):
        return None  # in a unit that we do not know
    doubt = 2 if has_word(_ADJUSTED, rest) else int(re.search(r"\w", unknown) is not None or "rain" in text)
    return Meaning(quantity, is_reference, basis, channel[0] if channel else "", doubt, has_word("raw", rest))


def own_unit(quantity: str) -> str:
    return QUANTITIES["temperature" if quantity == DEW_POINT else quantity].unit


def _units_of(quantity: str) -> dict[str, str]:
    return _UNITS[own_unit(quantity)]


def unit_in(text: str, quantity: str) -> str | None:
    """Return the last unit of the quantity that a header or a cell names: `Rain in mm` is not in inches."""
    matches = {
        (match.end(), -match.start()): unit
        for unit, pattern in _units_of(quantity).items()
        for match in re.finditer(_word(pattern), plain(text))
    }
    return matches[max(matches)] if matches else None


def is_unit(text: str, quantity: str) -> bool:
    return any(re.fullmatch(pattern, plain(text)) for pattern in _units_of(quantity).values())


def names_a_unit(text: str) -> bool:
    return any(unit_in(text, quantity) for quantity in _NAMES)


def is_known(header: str) -> bool:
    return named_quantity(header) is not None or has_word(f"{TIME_WORDS}|value|parameter", plain(header))
