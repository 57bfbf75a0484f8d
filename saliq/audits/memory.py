"""What an audit on this machine remembers from run to run: every name, and every observation."""

from contextlib import suppress

from pydantic import ValidationError

from saliq.audits import observations
from saliq.audits.output import Output
from saliq_schemas.audits import History, Observation, Row, image_folder
from saliq_schemas.base import Schema

FILE = "history.jsonl"


class Line(Schema):
    name: str
    history: History


class Memory:
    """The file only grows, and a name's last line counts."""

    def __init__(self, out: Output) -> None:
        self._out, self._path = out, out.path / FILE
        if not self._path.exists():
            lines = (_as_line(*each) for each in _from_results(out).items())
            out.write({FILE: b"".join(lines)})
        self.histories: dict[str, History] = {}
        for text in self._path.read_bytes().splitlines():
            with suppress(ValidationError):  # A run was killed in the middle of this line.
                line = Line.model_validate_json(text)
                self.histories[line.name] = line.history

    def note(
        self, name: str, observation: Observation | None = None, *, region: bool = False
    ) -> None:
        self._set(name, self.histories.get(name, History()).plus(observation, region=region))

    def discard_results(self) -> None:
        """Forget what another model may have shown. An image is in doubt until it is explained."""
        for name, history in self.histories.items():
            self._out.discard(name)
            unknown = History(had_region=history.had_region)
            for observation in history.findings:
                unknown = unknown.plus(observations.lost(observation.image_sha256))
            self._set(name, unknown)

    def _set(self, name: str, history: History) -> None:
        if history != self.histories.get(name):
            with self._path.open("ab") as file:
                file.write(_as_line(name, history))
            self.histories[name] = history


def _as_line(name: str, history: History) -> bytes:
    """The line break comes first, so that a line is never joined to half of another."""
    return b"\n" + Line(name=name, history=history).model_dump_json().encode()


def _from_results(out: Output) -> dict[str, History]:
    """A folder without a history still has its records, and perhaps its last summary."""
    summary, images = out.path / "summary.jsonl", out.path / "images"
    lines = summary.read_bytes().splitlines() if summary.exists() else []
    listed = [Row.model_validate_json(line) for line in lines]
    digests = {row.name: row.image_sha256 for row in listed}
    folders = {out.path / image_folder(name) / "record" for name in digests}
    for record in set(images.rglob("record")) - folders:
        digests[record.parent.relative_to(images).as_posix()] = "unknown"
    histories = {}
    for name, digest in sorted(digests.items()):
        observation: Observation | None
        try:
            _, observation = observations.read(name, out.reader(image_folder(name)))
        except observations.DAMAGE:
            observation = observations.lost(digest) if digest else None
        measured = observation is not None and observation.outside is not None
        histories[name] = History().plus(observation, region=measured)
    return histories
