"""The open vocabulary. A fifth of it is held out for validation and test seeds."""

from zlib import crc32

from .families import UNSEEN
from .rng import Rng

_WORDS = """
    access account action activity adapter address admin agent alarm album algorithm align allow alpha analysis
    analytics angle animation annotation answer api app approval archive article artifact asset assign attachment
    attempt audio auth auto average axis backend background backoff backup balance bandwidth bar base basket batch
    benchmark billing binary binding bit block blog board body book border bot bound bracket branch breaker broker
    browser bucket buffer build bundle burst business button byte calendar call camera campaign canary canvas capture
    card cart case catalog category cell center certificate chain chart chat check child chunk circuit class clean click
    client clock close code codec collection column command commit company compile component compression compute
    concurrency condition console consumer contact container control converter cookie copy core cost count country
    course cover coverage cpu crawler cron currency cursor custom cycle daemon daily dashboard data database dataset
    decay decoder default degree density department dependency design desktop detail detector developer dialog diff
    digit dimension direction disk dispatch distance docs domain download draft drive driver duration edge editor effect
    element email embedding encoder endpoint entry epoch estimate event exclude executor exit expiry export external
    factor failover fallback family fast feature fee feed file filter final firewall fixed flow flush focus footer
    forecast form format forward frame frequency frontend function gallery gap gateway gauge generator global grace
    grade graph grid group guard guest guide handler hardware head header heap help hint home hook host hour http icon
    idle ignore image import inbox include indent index initial inline input insert install instance internal interval
    invoice item job journal kernel keyboard label lane language latency launch layer layout leader ledger left legacy
    lesson library license line link lint listener live local locale lock logger login loop machine macro mail main
    manifest manual mapping marker market mask master matrix max media member menu merge mesh message meter method
    metric middleware migration min minute mirror mobile mode model module monitor monthly mount mouse network news
    night node noise notice notify number object offset operator option outline output overlap overlay package packet
    page panel parallel parent parser partition patch path pattern payment peak peer percent permission phase phone
    photo pipeline pixel platform player playlist point policy poll port portal position post power precision prefix
    preset price primary print probe process processor producer program progress prompt protocol provider proxy publish
    purchase query question queue radius random range rate ratio reader ready receipt record recovery redirect refresh
    refund registry relay remote render repeat replica reply report repository request reserve resolution response
    restart result retention retry reward right ring role rollout room root rotation router row rule ruler runner
    runtime safe sample sandbox scan scene schedule scope screen script scroll search season seat second section
    security seed segment selector sender sensor sequence server session shadow shape shard share shell shift shop side
    signal site sketch slice slide slow snapshot socket software sort space span spec split spool stack staff standby
    start state static station status storage store strategy strict student style subnet suffix summary support surge
    survey switch symbol sync syntax system tab table tail task tax teacher telemetry template tenant terminal test text
    threshold throttle thumbnail ticket tier tile time timer tolerance tool top total trace track traffic training
    transfer transport travel trial trigger tunnel unit upload upstream usage validator variant vector vehicle video
    viewer visitor voice wallet warm warning watch weather web webhook weekly widget width window wire word work
    workflow workspace wrap yield
    """.split()  # noqa: SIM905
_OF_UNSEEN_FAMILIES = {
    word
    for family in UNSEEN
    for field in (*family.integers, *family.strings, *family.booleans, *family.lists)
    for word in (*field.path, field.synonym)
}
HELD_OUT, TRAINING = (
    tuple(word for word in _WORDS if word not in _OF_UNSEEN_FAMILIES and (crc32(word.encode()) % 5 == 0) == held_out)
    for held_out in (True, False)
)
LETTER_STYLES = ("snake", "camel", "pascal", "kebab", "upper")


def draw_word(rng: Rng, split: str) -> str:
    """A quarter of training's words are made up, so that a model learns to copy a name, and not to recall it."""
    if split != "train":
        return rng.pick(HELD_OUT)
    if not rng.chance(0.25):
        return rng.pick(TRAINING)
    syllables = (rng.pick("bcdfghjklmnprstvwz") + rng.pick("aeiouy") for _ in range(rng.between(1, 3)))
    word = "".join(syllables) + rng.pick(("k", "x", "q", "zz", "rb", "mp", "v"))
    return word + "q" if word in _WORDS or word in _OF_UNSEEN_FAMILIES else word


def styled(words: list[str], style: str) -> str:
    match style:
        case "camel":
            return words[0] + "".join(word.capitalize() for word in words[1:])
        case "pascal":
            return "".join(word.capitalize() for word in words)
        case "upper":
            return "_".join(words).upper()
        case "sentence":
            return " ".join(words).capitalize()
    return ("-" if style == "kebab" else "_").join(words)
