"""The HTML report."""

import base64
import hashlib
from collections.abc import Callable
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from lost_update_env.core.registry import in_order
from lost_update_env.terminal import printable

from ..results.records import Record
from ..results.summary import CONTESTED, Section
from . import causes, glossary, overview, rounding, tables, verdicts
from .curves import Curve
from .plots import SMOOTHING, colour, curve_plot
from .viewer_data import viewer_data


def render_page(sections: list[Section], curves: list[Curve], is_shown: Callable[[Record], bool]) -> str:
    templates = Environment(loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined)
    templates.filters |= {"printable": printable, "prose": _prose}
    labels = dict.fromkeys(row.label for section in sections for row in section.models)
    script = templates.get_template("viewer.js").render()
    return templates.get_template("page.html").render(
        sections=sections,
        settings=overview.setting_names(sections),
        failures=tables.causes_seen(sections),
        colours={label: colour(index) for index, label in enumerate(labels)},
        curves=[
            (curve, {tier: curve_plot(curve, tier) for tier in in_order([*curve.training, *curve.validation])})
            for curve in curves
        ],
        viewer=viewer_data(sections, is_shown),
        link=lambda **filters: f"#{urlencode(filters, errors='replace')}",
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        verdicts=verdicts,
        causes=causes,
        overview=overview,
        glossary=glossary,
        rounding=rounding,
        tables=tables,
        CONTESTED=CONTESTED,
        SMOOTHING=SMOOTHING,
    )


def _prose(text: str) -> Markup:
    """Escaped, with what stands between backticks as code."""
    parts = printable(text).split("`")
    return Markup().join(Markup("<code>{}</code>").format(part) if i % 2 else part for i, part in enumerate(parts))
