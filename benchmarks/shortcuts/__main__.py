"""Audit each planted model and each twin, and print a row for each and the totals."""

import argparse
from pathlib import Path
from time import process_time

from benchmarks.shortcuts import cues, judging, maps
from benchmarks.shortcuts.cases import AUDITED, SHARES, Case
from saliq.audits.shortcuts import call_allowance, find_shortcuts


def audited(case, which, budget, pictures):
    """Return whether the model uses the cue, whether saliq placed it, and whether it saw any."""
    path = getattr(case, which)
    model, images, calls, seconds = maps.explained(case, path, budget)
    start = process_time()
    search, drawn = find_shortcuts(images, model.source, max_calls=call_allowance(calls))
    time_share = (process_time() - start) / seconds
    omitted, added = judging.dependence(case, path)
    placed = any(judging.places_the_cue(case, each) for each in search.shortcuts)
    print(
        f"| {case.cue} | {cues.CUES[case.cue].kind} | {case.share:.0%} | {which} | {omitted:.0%} "
        f"| {added:.0%} | {len(search.shortcuts)} | {'yes' if placed else 'no'} "
        f"| {len(search.not_tested)} | {search.model_calls / calls:.1%} | {time_share:.1%} |",
        flush=True,
    )
    if pictures:
        folder = pictures / f"{path.stem}-on-{case.share}"
        folder.mkdir(parents=True, exist_ok=True)
        for name, file in (drawn | {"search.json": search.model_dump_json().encode()}).items():
            (folder / name).write_bytes(file)
    return max(omitted, added) >= judging.REALLY_USES, placed, bool(search.shortcuts)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--images", type=Path, required=True)
    parser.add_argument("--cues", nargs="+", choices=cues.CUES, default=list(cues.HELD_BACK))
    parser.add_argument("--shares", nargs="*", type=float, default=SHARES)
    parser.add_argument("--twin-shares", nargs="*", type=float, default=[*SHARES, 0])
    parser.add_argument("--budget", type=int, default=120)
    parser.add_argument("--size", type=int, default=112)
    parser.add_argument("--count", type=int, default=AUDITED)
    parser.add_argument("--pictures", type=Path, help="a folder for the findings")
    given = parser.parse_args()
    print(
        "| cue | kind | share | model | omitting changes | adding changes | shortcuts | placed "
        "| left open | added calls | added CPU time |\n" + "|---" * 11 + "|"
    )
    results = {"planted": [], "twin": []}
    for cue in given.cues:
        for which, shares in (("planted", given.shares), ("twin", given.twin_shares)):
            for share in shares:
                case = Case(given.images, cue, share, given.size, given.count)
                results[which].append(audited(case, which, given.budget, given.pictures))
    found = [placed for uses, placed, _ in results["planted"] if uses]
    print(f"\nNamed and placed in {sum(found)} of the {len(found)} cases that use the cue.")
    # A twin never saw the cue in training, but it can still respond to it.
    for responds, kind in (False, "ignore the cue"), (True, "use the cue all the same"):
        alarms = [reported for uses, _, reported in results["twin"] if uses == responds]
        print(f"Reported in {sum(alarms)} of the {len(alarms)} audits of twins that {kind}.")


main()
