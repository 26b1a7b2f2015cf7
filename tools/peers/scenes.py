"""Made-up scenes for a tracker: where everything is, and what a fallible detector would say of that."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.float64]
SIZE = (1280, 720)


@dataclass(frozen=True)
class Scene:
    """Lengths are in each object's own size, the root of its area."""

    fps: float = 25
    seconds: float = 20
    #: How many are in the picture at a time.
    crowd: float = 8
    size: float = 110
    #: Height over width.
    shape: float = 2.6
    speed: float = 1.2
    #: The wander of the velocity in a second, and of the camera's.
    wander: float = 0.3
    shake: float = 0.0
    #: The share of the picture's height that their middles lie in.
    band: float = 0.25
    noise: float = 0.04
    misses: float = 0.05
    false_boxes: float = 0.2
    score: float = 0.9
    #: The share of frames that never arrive.
    dropped: float = 0.0


SCENES = {
    "street": Scene(),
    "square": Scene(speed=0.5, wander=0.2, band=0.12, noise=0.055),
    "crowd": Scene(crowd=25, size=60, band=0.7, fps=7, seconds=40),
    "carried camera": Scene(shake=0.8, fps=14, noise=0.05, misses=0.1),
    "road": Scene(shape=0.6, size=70, speed=5, wander=0.5, band=0.6, fps=10, seconds=30),
    "weak detector": Scene(score=0.55, noise=0.06, misses=0.2, false_boxes=0.5),
    "dropped frames": Scene(dropped=0.6, speed=2, band=0.5),
    "game": Scene(speed=2, wander=2.5, band=0.7, size=60, crowd=12),
}


def covered(boxes: Rows) -> Rows:
    """For each box, the share of it that each nearer one hides."""
    near = np.maximum(boxes[:, None, :2], boxes[None, :, :2])
    far = np.minimum(boxes[:, None, 2:], boxes[None, :, 2:])
    shares = np.prod(np.maximum(far - near, 0), axis=2) / np.prod(boxes[:, 2:] - boxes[:, :2], axis=1)[:, None]
    hidden: Rows = shares * (boxes[None, :, 3] > boxes[:, None, 3])
    return hidden


def detect(scene: Scene, boxes: Rows, errors: Rows, random: np.random.Generator) -> Rows:
    """Rows of edges and a score. Hidden objects are missed, or get poor boxes and low scores."""
    shares = covered(boxes)
    hidden = shares.max(axis=1, initial=0)
    units = np.sqrt(np.prod(boxes[:, 2:] - boxes[:, :2], axis=1))
    spread = scene.noise * units * (1 + 2 * hidden)
    noisy = boxes + spread[:, None] * (errors + 0.6 * random.standard_t(4, boxes.shape))
    scores = np.clip(scene.score + 0.08 - 0.4 * hidden + random.normal(0, 0.07, len(boxes)), 0.05, 1)
    is_found = random.random(len(boxes)) > scene.misses + np.clip(2.5 * (hidden - 0.2), 0, 1)
    # A box often takes in some of a neighbour that has none of its own.
    for behind, front in zip(*np.nonzero((shares > 0.2) & ~is_found[:, None]), strict=True):
        both = np.r_[np.minimum(noisy[front, :2], boxes[behind, :2]), np.maximum(noisy[front, 2:], boxes[behind, 2:])]
        noisy[front] += (both - noisy[front]) * random.random()
    count = random.poisson(scene.false_boxes)
    corners = random.random((count, 2)) * SIZE
    sides = scene.size * random.uniform(0.5, 1.3, (count, 1)) * np.sqrt([1 / scene.shape, scene.shape])
    false = np.c_[corners, corners + sides, random.uniform(0.25, scene.score - 0.1, count)]
    rows = np.r_[np.c_[noisy, scores][is_found], false]
    rows[:, :4] = np.clip(rows[:, :4], 0, SIZE * 2)
    kept: Rows = rows[(rows[:, 2:4] - rows[:, :2] > 2).all(axis=1) & (rows[:, 4] >= 0.25)]
    return kept


def play(scene: Scene, seed: int) -> tuple[dict[int, Rows], dict[int, Rows]]:
    """By frame: rows of edges and an id, and the detector's rows."""
    random = np.random.default_rng(seed)
    step = 1 / scene.fps
    births = scene.crowd * scene.speed * scene.size / SIZE[0] * step
    # Each has its middle, its velocity, its usual velocity, its size, its id and its detector's lasting errors.
    walkers = np.zeros((0, 12))
    camera = np.zeros(2)
    truth, found = {}, {}
    born = 0
    for frame in range(int(scene.seconds * scene.fps)):
        for _ in range(random.poisson(births) if frame else int(scene.crowd)):
            born += 1
            depth = random.uniform(-0.5, 0.5)
            size = scene.size * (1 + 0.6 * depth) * random.uniform(0.9, 1.1)
            way = random.choice([-1, 1])
            x = SIZE[0] * ((1 - way) / 2 if frame else random.random())
            usual = [way * scene.speed * random.uniform(0.4, 1.4), random.normal(0, 0.1 * scene.speed * scene.band)]
            walkers = np.r_[
                walkers, [[x, SIZE[1] * (0.5 + scene.band * depth), *usual, *usual, size, born, 0, 0, 0, 0]]
            ]
        pull = (walkers[:, 4:6] - walkers[:, 2:4]) * step / 2
        walkers[:, 2:4] += pull + random.normal(0, scene.wander * step**0.5, (len(walkers), 2)) * [1, scene.band]
        camera += -camera * min(3 * step, 1) + random.normal(0, scene.shake * (6 * step) ** 0.5, 2)
        walkers[:, :2] += (walkers[:, 2:4] * walkers[:, 6:7] + camera * scene.size) * step
        kept = np.exp(-step / 0.3)
        walkers[:, 8:] = walkers[:, 8:] * kept + random.normal(0, 0.7 * (1 - kept**2) ** 0.5, (len(walkers), 4))
        walkers = walkers[(np.abs(walkers[:, :2] / SIZE - 0.5) < 0.52).all(axis=1)]
        halves = walkers[:, 6:7] * np.sqrt([1 / scene.shape, scene.shape]) / 2
        boxes = np.clip(np.c_[walkers[:, :2] - halves, walkers[:, :2] + halves], 0, SIZE * 2)
        shown = (boxes[:, 2:] - boxes[:, :2] > halves / 2).all(axis=1)
        if random.random() >= scene.dropped:
            truth[frame] = np.c_[boxes, walkers[:, 7]][shown]
            found[frame] = detect(scene, boxes[shown], walkers[shown, 8:], random)
    return truth, found
