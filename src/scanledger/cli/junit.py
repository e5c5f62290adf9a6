"""Results as JUnit XML. Matches are a failure, and an incomplete scan is an error."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple
from xml.etree import ElementTree

from scanloop.records.values import one_line

_NOT_IN_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_ELEMENTS = {"matches": "failure", "incomplete": "error"}


class Case(NamedTuple):
    name: str
    verdict: str
    result: str
    seconds: float = 0
    receipt: dict[str, Any] | None = None


def _text(text: object) -> str:
    return _NOT_IN_XML.sub("\ufffd", str(text))


def junit_xml(name: str, cases: Sequence[Case], url: str) -> bytes:
    totals = {
        "name": _text(name),
        "tests": str(len(cases)),
        "failures": str(sum(case.verdict == "matches" for case in cases)),
        "errors": str(sum(case.verdict == "incomplete" for case in cases)),
        "time": f"{max((case.seconds for case in cases), default=0):.3f}",
    }
    root = ElementTree.Element("testsuites", totals)
    suite = ElementTree.SubElement(root, "testsuite", totals, skipped="0")
    for case in cases:
        about = {"name": _text(case.name), "classname": _text(name), "time": f"{case.seconds:.3f}"}
        element = ElementTree.SubElement(suite, "testcase", about)
        details = _text("\n".join([case.result, *_details(case.receipt, url)]))
        if case.verdict in _ELEMENTS:
            said = {"message": _text(case.result), "type": case.verdict}
            ElementTree.SubElement(element, _ELEMENTS[case.verdict], said).text = details
        else:
            ElementTree.SubElement(element, "system-out").text = details
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True)) + b"\n"


def _details(receipt: dict[str, Any] | None, url: str) -> list[str]:
    if receipt is None:
        return []
    lines = [f"Warning: {warning['message']}" for warning in receipt["warnings"]]
    lines += [f"{one['item_id']}: {one['reason']}" for one in receipt["failures"]]
    lines += [f"{one['item_id']}: {one['evidence']}" for one in receipt["matches"]]
    return [*(one_line(line, 500) for line in lines), f"{url}/receipts/{receipt['id']}/"]
