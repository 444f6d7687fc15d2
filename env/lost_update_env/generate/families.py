"""The document families, as tables of fields. A new family is one more row."""

from dataclasses import dataclass
from typing import Literal

from ..state.leaves import Path

Kind = Literal["integer", "string", "boolean", "strings", "objects"]


@dataclass(frozen=True, slots=True)
class Field:
    path: Path
    synonym: str
    kind: Kind


@dataclass(frozen=True, slots=True)
class Family:
    name: str
    stems: tuple[str, ...]
    """What its documents are called."""
    item_keys: tuple[str, str]
    """The string key and the integer key of an item in a list of objects."""
    integers: tuple[Field, ...]
    strings: tuple[Field, ...]
    booleans: tuple[Field, ...]
    lists: tuple[Field, ...]
    lifelike: bool = False
    """Whether a new value is of the old one's kind and size. Otherwise it is any word or number."""


def _fields(kind: Kind, text: str) -> tuple[Field, ...]:
    pairs = (entry.split("/") for entry in text.split())
    return tuple(Field(tuple(path.split(".")), synonym, kind) for path, synonym in pairs)


def _family(
    name: str, stems: str, item: tuple[str, str], integers: str, strings: str, booleans: str, lists: str, objects: str
) -> Family:
    """Each field is written `dotted.path/synonym`."""
    return Family(
        name,
        tuple(stems.split()),
        item,
        _fields("integer", integers),
        _fields("string", strings),
        _fields("boolean", booleans),
        _fields("strings", lists) + _fields("objects", objects),
    )


SEEN = (
    _family(
        "service config",
        stems="config service deploy",
        item=("host", "weight"),
        integers="replicas/instances workers/threads version/release priority/rank limits.timeout/deadline "
        "limits.retries/attempts limits.memory/ram cache.size/capacity cache.ttl/lifetime",
        strings="name/title owner/maintainer region/zone cluster/pool cache.backend/engine log.channel/stream",
        booleans="debug/verbose public/open cache.enabled/active log.rotate/roll",
        lists="tags/labels features/flags log.sinks/outputs",
        objects="routes/targets",
    ),
    _family(
        "agent memory note",
        stems="memory note context",
        item=("claim", "votes"),
        integers="turns/rounds score/rating depth/level visits/views stats.reads/lookups stats.errors/failures "
        "stats.calls/requests plan.step/stage plan.budget/allowance",
        strings="topic/subject author/writer mood/tone source/origin plan.goal/objective user.alias/nickname",
        booleans="pinned/sticky verified/checked plan.blocked/stuck user.trusted/known",
        lists="keywords/terms links/references user.likes/interests",
        objects="facts/findings",
    ),
    _family(
        "todo list",
        stems="todo tasks board",
        item=("task", "hours"),
        integers="points/effort week/period streak/run slots/places counts.open/pending counts.closed/finished "
        "counts.late/overdue sprint.days/length sprint.target/quota",
        strings="title/heading lead/manager project/product color/shade sprint.theme/focus review.judge/approver",
        booleans="archived/retired shared/visible sprint.started/running review.needed/required",
        lists="watchers/followers groups/teams review.notes/comments",
        objects="items/entries",
    ),
    _family(
        "user settings",
        stems="settings profile prefs",
        item=("device", "logins"),
        integers="volume/loudness credits/tokens zoom/scale history/backlog display.rows/lines display.margin/padding "
        "display.contrast/sharpness alerts.delay/pause alerts.limit/maximum",
        strings="handle/username avatar/picture city/town folder/directory display.font/typeface alerts.sound/chime",
        booleans="private/hidden beta/preview display.dark/night alerts.muted/silent",
        lists="friends/contacts plugins/extensions alerts.topics/subjects",
        objects="sessions/connections",
    ),
)

UNSEEN = (
    _family(
        "warehouse stock",
        stems="stock warehouse depot",
        item=("part", "units"),
        integers="aisle/corridor pallets/skids crates/boxes docks/bays order.minimum/floor order.batch/lot "
        "order.wait/lag shelf.height/elevation shelf.load/burden",
        strings="supplier/vendor brand/make carrier/shipper site/location shelf.material/fabric audit.clerk/inspector",
        booleans="fragile/delicate insured/covered shelf.locked/secured audit.passed/cleared",
        lists="buyers/customers ports/harbors audit.issues/problems",
        objects="shipments/deliveries",
    ),
    _family(
        "game save",
        stems="save game quest",
        item=("loot", "charges"),
        integers="gold/coins lives/chances chapter/episode arrows/bolts hero.health/vitality hero.speed/pace "
        "hero.armor/defense camp.tents/shelters camp.food/rations",
        strings="realm/kingdom guild/clan pet/companion banner/flag hero.weapon/blade map.area/district",
        booleans="hardcore/brutal online/connected camp.guarded/watched map.explored/charted",
        lists="spells/charms allies/partners map.marks/pins",
        objects="bag/inventory",
    ),
)

WORDS = tuple(
    """
    amber anchor apple arrow ash autumn badge bamboo basil bay beach bean bear bell berry birch bird bloom blue boat
    bolt bone brass bread brick bridge brook brush cabin cake camel candle canyon cedar chalk cherry clay cliff cloud
    coal coast comet copper coral corn cotton crane creek crow crystal dawn deer delta desert dove dragon dream drum
    dust eagle earth echo elm ember fern field fig fire fish flame flint flower fog forest fox frog frost garden gate
    ginger glass goat grape grass green grove hawk hazel hill honey horse ice ink iron island ivory ivy jade jet lake
    lamp leaf lemon lily lime lion maple marble marsh meadow melon mint mist moon moss moth nest north oak ocean olive
    onion orange orbit owl palm paper peach pearl pepper pine plum pond quartz rain raven red reef rice ridge river
    rock rose ruby sage salt sand seal shell silk silver sky slate smoke snow south spark spring star steel stone storm
    sugar summer sun swan tiger tower trail tree valley velvet vine violet wave wheat willow wind winter wolf wood
    """.split()  # noqa: SIM905
)
