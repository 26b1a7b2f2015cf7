use super::Chain;

const GRAY: &str = "format = 'gray8', size = [203, 77], pitch = 211";
const BLUR: &str = "op = 'gaussian', size = 5";
/// Makes each frame of noise mostly the last one, so that there is something to follow.
const LINGER: &str = "op = 'temporal-denoise', strength = 0.8, motion = 1";

pub(super) const CHAINS: &[Chain] = &[
    (GRAY, &[BLUR, LINGER, "op = 'flow'"]),
    ("format = 'nv12', size = [62, 38]", &["op = 'flow', shrink = 1, smoothness = 0.2"]),
    ("format = 'uyvy', size = [202, 91]", &["op = 'flow', shrink = 8", "op = 'colormap', range = [0, 3]"]),
    ("format = 'gray8', size = [1, 1]", &["op = 'flow', shrink = 4"]),
    ("format = 'gray8', size = [333, 205], pitch = 335", &["op = 'orb', points = 300"]),
    (GRAY, &[BLUR, "op = 'orb', threshold = 9, levels = 2"]),
    ("format = 'gray8', size = [3, 2]", &["op = 'orb', points = 1", "op = 'match'"]),
    (
        "format = 'nv12', size = [300, 202]",
        &[LINGER, "op = 'orb', points = 1100, threshold = 5", "op = 'match', max_distance = 70"],
    ),
    (
        "format = 'gray8', size = [160, 131]",
        &[
            "op = 'orb', name = 'upright', points = 140",
            "op = 'rotate', input = 'source', degrees = 90",
            "op = 'orb', points = 77",
            "op = 'match', inputs = ['upright', 'orb']",
            "op = 'homography'",
        ],
    ),
    // Noise has no tags, but a few of these squares are near enough to one. `tags` has drawn ones.
    (
        "format = 'gray8', size = [4, 4]",
        &[
            "op = 'threshold', above = 127",
            "op = 'pad', name = 'border', left = 1, top = 1, right = 1, bottom = 1, fill = 0",
            "op = 'pad', left = 2, top = 2, right = 2, bottom = 2, fill = 255",
            "op = 'resize', size = [57, 49], method = 'nearest'",
            "op = 'apriltags', family = '16h5', max_errors = 2",
        ],
    ),
    ("format = 'nv12', size = [2, 2]", &["op = 'apriltags'"]),
];
