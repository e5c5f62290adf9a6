"""A receipt in words. An incomplete scan must never read like a clean one."""

from typing import Literal, NamedTuple

from scanloop.engine.receipt import Counts

Tone = Literal["clean", "matches", "incomplete"]

STOPS = {
    "max_items": "It stopped at the contract's limit on items.",
    "max_matches": "It stopped at the contract's limit on matches.",
    "max_consecutive_failures": "It stopped after too many failures in a row.",
    "deadline": "It stopped at its deadline.",
    "cancelled": "It was cancelled.",
    "error": "It was stopped by an error.",
}
CAUSES = {
    "not_found": "No such record",
    "denied": "Access denied",
    "rate_limited": "Rate limited",
    "timeout": "Timed out",
    "unreachable": "Source unreachable",
    "source_error": "Error at the source",
    "malformed": "Malformed reply",
    "too_large": "Too large",
    "missing_field": "Missing field",
    "wrong_type": "Wrong type",
    "undecidable": "The rule cannot decide",
    "bad_id": "Unusable ID",
}


class Verdict(NamedTuple):
    tone: Tone
    finding: str
    caveats: list[str]

    def __str__(self) -> str:
        return " ".join([self.finding, *self.caveats])


def were(count: int) -> str:
    return f"{count:,} {'was' if count == 1 else 'were'}"


def verdict(counts: Counts, stop_reason: str = "") -> Verdict:
    caveats = []
    if counts.failed:
        caveats.append(f"{counts.failed:,} could not be checked.")
    if counts.not_scanned:
        caveats.append(f"{were(counts.not_scanned)} not scanned.")
    if counts.has_gaps:
        caveats.append("The list of IDs is incomplete.")
    if counts.all_missing:
        caveats.append("Every record was missing.")
    if counts.warning_count:
        some = "a warning" if counts.warning_count == 1 else f"{counts.warning_count:,} warnings"
        caveats.append(f"It has {some}, so the answer may be wrong.")
    return Verdict(_tone(counts, caveats), _finding(counts, stop_reason), caveats)


def _tone(counts: Counts, caveats: list[str]) -> Tone:
    if caveats:
        return "incomplete"
    return "matches" if counts.matched else "clean"


def _finding(counts: Counts, stop_reason: str) -> str:
    answered = counts.matched + counts.not_matched
    requested = counts.requested
    if not answered:
        return "There were no IDs to scan." if counts.covered else "Nothing was checked."
    if not counts.not_scanned:
        if counts.matched:
            return f"{counts.matched:,} of {requested:,} matched."
        return f"None found in {answered:,} of {requested:,}."
    # Only a limit stops in ID order. A deadline or a cancel can leave holes.
    first = "the first " if stop_reason.startswith("max_") and not counts.failed else ""
    found = f"{counts.matched:,} matched" if counts.matched else "None found"
    return f"{found} in {first}{answered:,} of {requested:,}."
