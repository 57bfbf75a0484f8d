"""Getting an endpoint's scores for a batch, in as many requests as it needs."""

from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from saliq.arrays import Floats, Pixels
from saliq.models.batching import in_batches, suitable_batch
from saliq.models.outputs import as_scores
from saliq.models.preprocessing import as_input, as_sent, space_of
from saliq.models.probing import probe_images
from saliq.models.remote.protocols import WIRES
from saliq.models.remote.transport import ALL_ATTEMPTS, FEW_ATTEMPTS, RequestFailed, Transport
from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.models import InputSpec

PERHAPS_TOO_LARGE = (None, 400, 408, 413, 422, 500, 502, 504)
"""A batch that is too large may get one of these statuses, or no answer, which is None."""


class Caller:
    def __init__(self, transport: Transport, spec: InputSpec, attempts: int = ALL_ATTEMPTS) -> None:
        self._transport, self._spec, self._attempts = transport, spec, attempts
        self._wire, self.space = WIRES[spec.protocol], space_of(spec)
        usual = suitable_batch(spec, 8 if spec.binary else 4)
        self.batch_size = spec.fixed_batch or spec.max_batch or usual
        # Twice the limit, so that the next requests are encoded while these are in flight.
        self.concurrency = 2 * spec.request_limit
        self._limit, self._largest_served = self.batch_size, 1
        self.columns: list[str] | None = None
        """These are the names of the scores, if the endpoint answers with a table."""

    def probes(self) -> Pixels:
        return np.asarray(self.space.place(probe_images(self._spec)))

    def rows(self, images: Pixels) -> list[Any]:
        """Return what the protocol's decode function gives for each image in `space`."""
        return self._in_batches(as_input(images, self._spec))

    def scores(self, images: Pixels) -> Floats:
        rows = self.rows(images)
        if all(isinstance(row, dict) for row in rows):
            self.columns, rows = list(rows[0]), [list(row.values()) for row in rows]
        try:
            scores = np.array(rows, np.float64)
        except (ValueError, TypeError):
            raise SaliqError(
                Cause.ENDPOINT_FAILED,
                f"{self._transport.endpoint.public_url} answered with labels or ragged lists. "
                "One row of numeric class scores for each image is needed.",
            ) from None
        return as_scores(scores, len(images))

    def _in_batches(self, tensor: NDArray[Any]) -> list[Any]:
        pad = self._spec.fixed_batch is not None
        return list(chain(*in_batches(self._request, tensor, self._limit, pad=pad)))

    def _request(self, batch: NDArray[Any]) -> list[Any]:
        """Send one batch. If it may be too large for the endpoint, halve the limit and go on."""
        if len(batch) > self._limit:  # It has shrunk since this batch was cut.
            return self._in_batches(batch)
        divisible = len(batch) > 1 and not self._spec.fixed_batch
        unproven = divisible and len(batch) > self._largest_served
        body, headers = self._wire.encode(as_sent(batch, self._spec), self._spec)
        try:
            attempts = FEW_ATTEMPTS if unproven else self._attempts
            reply = self._transport.send("POST", None, body, headers, attempts)
        except RequestFailed as failure:
            suspect = unproven and failure.reached and failure.status in PERHAPS_TOO_LARGE
            if suspect or (divisible and failure.status == 413):
                self._limit = min(self._limit, (len(batch) + 1) // 2)
                return self._in_batches(batch)
            if not (unproven and failure.transient):
                raise
            reply = self._transport.send("POST", None, body, headers, self._attempts)
        self._largest_served = max(self._largest_served, len(batch))
        try:
            rows = self._wire.decode(reply, self._spec)
        except KeyError as error:
            raise self._transport.malformed(reply, f"it has no {error}.") from None
        except (ValueError, TypeError, AttributeError, RecursionError) as error:
            raise self._transport.malformed(reply, str(error)) from None
        if self._spec.fixed_batch == 1 and len(rows) > 1:  # The reply has no batch axis.
            return [rows]
        if len(rows) != len(batch):
            reason = f"it has {len(rows)} predictions for {len(batch)} images."
            raise self._transport.malformed(reply, reason)
        return rows
