import gc
import os

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("tests.support", "tests.faults.workload")
pytest_plugins = [
    f"tests.support.{name}"
    for name in (
        "servers",
        "sources",
        "databases",
        "mariadb",
        "gitea",
        "browser",
        "mail",
        "acting",
        "peers",
        "auditing",
        "erasing",
        "model",
        "routes",
        "axe",
    )
]

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--long", action="store_true", help="Run the fault suite and the fuzzers at length."
    )


def pytest_collection_modifyitems(config, items):
    if not config.getoption("long"):
        items[:] = [item for item in items if not item.get_closest_marker("long")]


def pytest_collection_finish():
    """Or the collector goes over every module and test, again and again."""
    gc.freeze()
    gc.set_threshold(100_000)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = (
            "failed",
            f"In CI a skip is a failure. {report.longrepr[-1]}",
        )
    return report
