"""Deque's axe, run in the page."""

import pytest

_RUN = """async () => (await axe.run({resultTypes: ["violations"], rules: {"target-size": {enabled: true}}})).violations
    .flatMap(({id, nodes}) => nodes.slice(0, 2).map(({html, any}) => [id, html.slice(0, 150), any[0]?.message].join()))
"""


@pytest.fixture(scope="session")
def violations(node_modules):
    """Gives those of a page as it stands, in light and in dark, and whether it scrolls sideways."""
    script = (node_modules / "axe-core" / "axe.min.js").read_text()

    def violations(page):
        page.evaluate(f"() => {{ {script}\n}}")
        found = ["It scrolls sideways."] * page.evaluate("document.documentElement.scrollWidth > innerWidth")
        for scheme in ("dark", "light"):
            page.emulate_media(color_scheme=scheme, reduced_motion="reduce")
            found += [f"{scheme} {one}" for one in page.evaluate(_RUN)]
        return [f"{page.url} {one}" for one in found]

    return violations
