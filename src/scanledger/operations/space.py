"""What Status, health and the metrics say of the disks."""

from typing import NamedTuple

from django.template.defaultfilters import filesizeformat

from scanbase import disks


class State(NamedTuple):
    disk: disks.Disk
    room: disks.Room | None  # None if this machine cannot see the disk.
    is_full: bool

    @property
    def is_low(self) -> bool:
        return self.room is not None and self.room.is_low


def states() -> list[State]:
    full = disks.full()
    return [State(disk, disk.room(), disk in full) for disk in disks.ALL]


def troubles(found: list[State]) -> list[str]:
    return [
        f"{one.disk.is_full} Runs that need it wait, until their deadlines. Make room on it."
        for one in found
        if one.is_full
    ]


def warnings(found: list[State]) -> list[str]:
    return [
        f"{one.disk.title} is nearly full, with {filesizeformat(one.room.free)} free. "
        "Make room on it, or runs will have to wait."
        for one in found
        if one.room and one.is_low and not one.is_full
    ]
