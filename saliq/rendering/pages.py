"""What the HTML reports share. Each is one file that fetches nothing from a network."""

from io import BytesIO

from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from saliq.rendering import numbers, pictures, titles

SIDE = 640
POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
"""It allows no script. An audit's report has its own policy, which allows its one script."""

TEMPLATES = Environment(
    loader=PackageLoader("saliq.rendering"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.globals["policy"] = POLICY
TEMPLATES.globals["counted"] = numbers.counted
TEMPLATES.tests["explained_in"] = titles.is_explained
TEMPLATES.filters["name"] = titles.name
TEMPLATES.filters["percent"] = lambda share: "" if share is None else f"{share:.1%}"
TEMPLATES.filters["chance"] = lambda share: "" if share is None else titles.percent(share)
TEMPLATES.filters["figure"] = lambda value: "" if value is None else f"{value:.3f}"


def inline(picture: Image.Image | bytes, side: int = SIDE) -> str:
    """Return a data: URL of the picture, at no more than `side` pixels a side."""
    opened = Image.open(BytesIO(picture)) if isinstance(picture, bytes) else picture
    return pictures.data_url(pictures.jpeg(opened, side), "jpeg")
