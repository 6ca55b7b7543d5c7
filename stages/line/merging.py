"""Adds a ride to a line: it refines the metres that it shares with a route, and its other ones are new."""

from dataclasses import dataclass
from itertools import chain, count

import numpy as np
from scipy.ndimage import binary_erosion, uniform_filter1d
from scipy.spatial import KDTree

from ..core.arrays import F32, F64, I64, Mask
from ..core.axis import Z
from ..core.errors import InputError
from .line import Line
from .search import FOUND, SAME_PLACE_M, UNRIVALLED, add_shape
from .signature import FROM_M
from .tables import Fixtures, Metres, Route

WINDOW_M = 100  # a ride is compared with a route in windows of this length
STEP_M = 20  # from one window to the next
LEAST_STEPS = 3  # a match must fit over so many
LEAST_VOTES = 2  # one window alone may stand out at a wrong place, above all where the right one is off the route
SURE_VOTES = 5  # once so many windows agree, the others on that stretch are not searched for
SHAPE_WEIGHT = 0.35  # of one sector's log-odds: neighbours share their errors
SAME_TURN_RAD = 0.015  # two routes that part turn apart by more than this
TURN_OVER_M = 20  # within this distance
MARGIN_M = 30  # before routes part, each keeps its own metres, since the place of parting is known only so well
SAME_FIXTURE_M = (1.2, 0.12, 0.12)
FIRST_ROUTE = "main"


@dataclass(slots=True)
class Run:
    """One way to lay a ride on a route."""

    offsets: dict[int, int]  # by step of the ride: its position on the route, less that on the ride
    votes: int = 0  # of the windows that stood out there, each on its own


def merge(line: Line | None, ride: Line, name: str | None) -> tuple[Line, str]:
    """The line with the ride, and the route that the ride was found to run on, or was added as."""
    if line is None:
        empty = Metres._make(column[:0] for column in ride.metres)
        line = Line(ride.gauge_m, empty, (), ride.fixtures.where(np.zeros(0, np.int64)))
    line.check_same_gauge(ride.gauge_m)
    matches = [_match(line, route, ride.metres) for route in line.routes]
    same = [k for k, at in enumerate(matches) if _runs_along(at, len(line.routes[k].metres))]
    names = [route.name for route in line.routes]
    if name in names and names.index(name) not in same:
        raise InputError(f"the ride does not keep to the route {name!r}; give it another name with --route")
    followed = names.index(name) if name in names else same[0] if same and name is None else None
    metre = np.full(len(ride.metres.turns), -1)
    for k in sorted(range(len(matches)), key=lambda k: k == followed):
        shared = matches[k] >= 0
        shared = shared if k == followed else binary_erosion(shared, iterations=MARGIN_M, border_value=1)
        metre[shared] = line.routes[k].metres[matches[k][shared]]
    is_new = metre < 0
    metre[is_new] = len(line.metres.turns) + np.arange(np.count_nonzero(is_new))
    routes = list(line.routes)
    if followed is None:
        name = name or _unused_name(names)
        routes.append(_new_route(name, metre, line))
    else:
        name = names[followed]
        routes[followed] = _extended(routes[followed], metre, matches[followed])
    fixtures, next_fixture = _fixtures(line, ride.fixtures, metre)
    metres = _refined(line.metres, ride.metres, metre, is_new)
    return Line(line.gauge_m, metres, tuple(routes), fixtures, line.envelope or ride.envelope, next_fixture), name


def _unused_name(names: list[str]) -> str:
    numbered = (f"route-{number}" for number in count(2))
    return next(name for name in chain([FIRST_ROUTE], numbered) if name not in names)


def _match(line: Line, route: Route, ride: Metres) -> I64:
    """For each metre of the ride, its position on the route, or -1."""
    known, seen = (_padded(signature) for signature in (line.metres.signature[route.metres], ride.signature))
    starts = range(0, len(ride.turns), STEP_M)
    offsets = np.full(len(starts), np.nan)
    for run in sorted(_runs(known, seen, starts), key=lambda run: (run.votes, len(run.offsets))):
        offsets[list(run.offsets)] = list(run.offsets.values())
    at = np.arange(len(ride.turns)) + offsets.repeat(STEP_M)[: len(ride.turns)]
    at = np.where((at >= 0) & (at < len(route.metres)), at, -1).astype(np.int64)
    turned_rad = np.where(at >= 0, ride.turns[:, Z] - line.metres.turns[route.metres[at], Z], 0)
    apart = np.abs(uniform_filter1d(turned_rad, TURN_OVER_M)) * TURN_OVER_M > SAME_TURN_RAD
    return np.where(apart, -1, at)


def _runs(known: F32, seen: F32, starts: range) -> list[Run]:
    runs: list[Run] = []
    for step, start in enumerate(starts):
        here = [run for run in runs if step in run.offsets]
        if any(run.votes >= SURE_VOTES for run in here):
            continue
        offset = _found(known, seen[start:][:WINDOW_M], start)
        if offset is None:
            continue
        run = next((run for run in here if abs(run.offsets[step] - offset) <= SAME_PLACE_M), None)
        if run is None:
            # Tunnels repeat, so a place that stands out is carried on, both ways, as far as it fits.
            run = Run(_carried(known, seen, starts[step::-1], offset) | _carried(known, seen, starts[step:], offset))
            runs.append(run)
        run.votes += 1
    return [run for run in runs if run.votes >= LEAST_VOTES and len(run.offsets) >= LEAST_STEPS]


def _padded(signature: F32) -> F32:
    """So that the window which starts at row k is centred on the step that starts at metre k."""
    return np.pad(signature, (((WINDOW_M - STEP_M) // 2, WINDOW_M), (0, 0)), constant_values=np.nan)


def _odds(known: F32, window: F32) -> F32:
    odds, known = np.zeros(len(known), np.float32), np.ascontiguousarray(known.T)
    add_shape(odds, known, known, window, np.arange(len(window)), SHAPE_WEIGHT)
    return odds


def _found(known: F32, window: F32, start: int) -> int | None:
    best = int((odds := _odds(known, window)).argmax())
    alone = np.abs(np.flatnonzero(odds > odds[best] - UNRIVALLED) - best).max() <= SAME_PLACE_M
    return best - start if odds[best] > FOUND and alone else None


def _carried(known: F32, seen: F32, starts: range, offset: int) -> dict[int, int]:
    """By step, the offset as it drifts, until the ride leaves the route. Beyond the route's ends it stays."""
    offsets = {}
    for start in starts:
        if 0 < start + offset < len(known) - 2 * WINDOW_M + STEP_M:
            odds = _odds(known[start + offset - 1 :][: WINDOW_M + 2], seen[start:][:WINDOW_M])[:3]
            if odds.max() <= 0:
                break
            offset += int(np.add(odds, (0, 1, 0)).argmax()) - 1
        offsets[start // STEP_M] = offset
    return offsets


def _runs_along(at: I64, length_m: int) -> bool:
    """The ride keeps to the route, in order, wherever the two overlap."""
    if not len(shared := np.flatnonzero(at >= 0)):
        return False
    first, last = shared[0], shared[-1]
    before_m, after_m = min(first, at[first]), min(len(at) - 1 - last, length_m - 1 - at[last])
    return bool(max(before_m, after_m) < MARGIN_M and np.abs(np.diff(at[first : last + 1]) - 1).max(initial=0) <= 1)


def _extended(route: Route, metre: I64, at: I64) -> Route:
    """With what the ride ran before the route's start and after its end. Chainages stay as they were."""
    first, last = np.flatnonzero(at >= 0)[[0, -1]]
    before = metre[: max(first - at[first], 0)]
    return Route(
        route.name,
        route.start_m - len(before),
        np.concatenate([before, route.metres, metre[last + len(route.metres) - at[last] :]]),
    )


def _new_route(name: str, metre: I64, line: Line) -> Route:
    """Its chainage is that of the first route that it shares track with."""
    for route, positions in zip(line.routes, line.positions, strict=True):
        if len(shared := np.flatnonzero(np.isin(metre, route.metres))):
            return Route(name, route.start_m + int(positions[metre[shared[0]]] - shared[0]), metre)
    return Route(name, 0, metre)


def _refined(old: Metres, ride: Metres, metre: I64, is_new: Mask) -> Metres:
    known = Metres._make(np.concatenate([column, added[is_new]]) for column, added in zip(old, ride, strict=True))
    at, again = metre[~is_new], Metres._make(column[~is_new] for column in ride)
    known.rides[at] += 1
    share = 1 / known.rides[at, None]
    known.turns[at] += share * (again.turns - known.turns[at])
    known.signature[at] = _mixed(known.signature[at], again.signature, share).astype(np.float16)  # it packs smaller
    known.gradient_percent[at] = _mixed(known.gradient_percent[at], again.gradient_percent, share[:, 0])
    known.parting[at] |= again.parting
    unseen = ~known.surroundings[at].any(axis=(1, 2))  # adding every ride's cells would fill them all in time
    known.surroundings[at[unseen]] = again.surroundings[unseen]
    return known


def _mixed(old: F32, new: F32, share: F64) -> F64:
    """The running mean; where one of the two is NaN, the other."""
    mean = old + share * (new - old)
    return np.where(np.isnan(mean), np.fmin(old, new), mean)


def _fixtures(line: Line, ridden: Fixtures, metre: I64) -> tuple[Fixtures, int]:
    """Old ones stay as far as this ride saw them too. New ones count only where no ride has been before."""
    old = line.fixtures
    ride_metre = np.full(len(line.metres.turns) + len(metre), -1)
    ride_metre[metre] = np.arange(len(metre))

    def places(fixtures: Fixtures, at: I64) -> F64:
        return fixtures.placed(at) / SAME_FIXTURE_M

    gaps, _ = KDTree(places(ridden, ridden.metre)).query(places(old, ride_metre[old.metre]), p=np.inf)
    old = old.where((ride_metre[old.metre] < FROM_M) | (gaps <= 1))
    new = ridden._replace(metre=metre[ridden.metre]).where(metre[ridden.metre] >= len(line.metres.turns))
    numbers, order = np.unique(new.number, return_inverse=True)
    both = Fixtures._make(map(np.concatenate, zip(old, new._replace(number=line.next_fixture + order), strict=True)))
    return both.where(np.argsort(both.metre, kind="stable")), line.next_fixture + len(numbers)
