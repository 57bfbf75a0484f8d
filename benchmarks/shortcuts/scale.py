"""The search's CPU time and memory on many toy images: `python -m benchmarks.shortcuts.scale`."""

import resource
from dataclasses import replace
from time import process_time

from saliq.audits.shortcuts import find_shortcuts
from tests.library.audits.shortcuts import scenes


def main():
    """The same 500 scenes are repeated under new names. Three in ten have a moving logo."""
    drawn = scenes.collection(
        lambda scene, rng: scenes.stamped(scene, *rng.integers(0, 38, 2)), marked=150, plain=350
    )
    few, source = (
        scenes.explained(drawn, scenes.sees_magenta),
        scenes.source_of(scenes.sees_magenta),
    )
    for count in (1_000, 10_000):
        images = [
            replace(each, name=f"{copy}/{each.name}", map=each.map.copy())
            for copy in range(count // len(few))
            for each in few
        ]
        start = process_time()
        search, _ = find_shortcuts(images, source, max_calls=10 * count)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(
            f"{count} images: {process_time() - start:.1f} s, {search.model_calls} calls, "
            f"{peak:.0f} MiB; the cue is in {[len(each.images) for each in search.shortcuts]}",
            flush=True,
        )


if __name__ == "__main__":
    main()
