"""Grids of cells over a model's input."""

from collections.abc import Iterator

from schemas.errors import Cause, SaliqError
from schemas.limits import MAX_GRID_SIDE
from workers.methods.interface import Canvas


def shaped_like(canvas: Canvas, most: int) -> Iterator[tuple[int, int]]:
    """Grids shaped like the input, from the finest of at most `most` cells down to about 4 × 4."""
    long, short = max(canvas.height, canvas.width), min(canvas.height, canvas.width)
    for n in range(min(long, MAX_GRID_SIDE), 0, -1):
        m = max(1, round(n * short / long))
        if n * m <= most:
            yield (n, m) if canvas.height >= canvas.width else (m, n)
            if n * m <= 16:
                return


def require_fit(grid: tuple[int, int] | None, canvas: Canvas) -> None:
    if grid and (grid[0] > canvas.height or grid[1] > canvas.width):
        raise SaliqError(
            Cause.INVALID_REQUEST,
            f"options.grid: the model's input has only {canvas.height} × {canvas.width} pixels.",
        )
