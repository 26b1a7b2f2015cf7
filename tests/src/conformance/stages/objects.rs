use super::Chain;

const NV12: &str = "format = 'nv12', size = [333, 91], pitch = 340";
/// Of noise, these make a few hundred boxes of all sizes.
const GRAY: &str = "op = 'convert', format = 'gray8'";
const BLUR: &str = "op = 'gaussian', size = 7";
const MASK: &str = "op = 'threshold', above = 133";
const BLOBS: &str = "op = 'blobs'";
const FEW: &str = "op = 'blobs', min_area = 30";
const TRACK: &str = "op = 'track-objects'";
const COUNT: &str = "op = 'count', margin = 0, lines = { a = [[90, -5], [70, 99]], 'é' = [[0, 9], [300, 30]] }, \
    zones = { z = [[5, 5], ['60%', 20], [40, '90%']] }";
const DRAW: &str = "op = 'overlay', inputs = ['source', 'track-objects', 'count']";
const ZONE: &str = "op = 'filter', min_size = [2, 1], zone = [[5, 5], [300, 20], [150, 40], [40, 90]]";

pub(super) const CHAINS: &[Chain] = &[
    (NV12, &["op = 'motion', threshold = 70, history = 16, min_width = 1"]),
    ("format = 'i420', size = [67, 33]", &["op = 'motion', threshold = 100"]),
    ("format = 'gray8', size = [128, 700]", &["op = 'motion', min_width = 1"]),
    ("format = 'rgb8', size = [1, 1]", &["op = 'motion'", "op = 'blobs', gap = [2, 14], connectivity = 4"]),
    (NV12, &[GRAY, MASK, "op = 'blobs', capacity = 600, connectivity = 4", ZONE]),
    (NV12, &[GRAY, BLUR, MASK, BLOBS, "op = 'filter', classes = ['blob'], threshold = 1, max_size = 9"]),
    (NV12, &[GRAY, BLUR, MASK, BLOBS, TRACK, COUNT]),
    (NV12, &[GRAY, BLUR, MASK, FEW, TRACK, COUNT, DRAW]),
    ("format = 'yuyv', size = [334, 91]", &[GRAY, BLUR, MASK, BLOBS, TRACK, COUNT, DRAW]),
    ("format = 'i420', size = [640, 301]", &[GRAY, BLUR, MASK, BLOBS, TRACK, COUNT, DRAW]),
    (
        "format = 'bgr8', size = [333, 91]",
        &[GRAY, BLUR, MASK, FEW, "op = 'overlay', inputs = ['source', 'blobs'], scale = 3"],
    ),
    (NV12, &[GRAY, BLUR, MASK, FEW, "op = 'redact', inputs = ['source', 'blobs'], margin = 0.2"]),
    (
        "format = 'rgba8', size = [99, 91]",
        &[GRAY, BLUR, MASK, FEW, TRACK, "op = 'redact', inputs = ['source', 'track-objects'], cells = 8"],
    ),
    (
        "format = 'uyvy', size = [98, 51]",
        &[GRAY, BLUR, MASK, FEW, "op = 'redact', inputs = ['source', 'blobs'], method = 'blank'"],
    ),
    (
        NV12,
        &[
            GRAY,
            BLUR,
            MASK,
            BLOBS,
            "op = 'crops', inputs = ['source', 'blobs'], size = [24, 19], mean = 0.4, std = 0.2",
        ],
    ),
    (
        NV12,
        &[
            GRAY,
            BLUR,
            MASK,
            FEW,
            TRACK,
            "op = 'crops', inputs = ['source', 'track-objects'], size = [8, 8], capacity = 3, margin = 2",
        ],
    ),
    (
        "format = 'bgra8', size = [99, 91]",
        &[
            GRAY,
            BLUR,
            MASK,
            FEW,
            "op = 'crops', inputs = ['source', 'blobs'], size = [13, 7], fit = 'letterbox', dtype = 'f16', layout = 'hwc'",
        ],
    ),
    (
        "format = 'yuyv', size = [98, 51]",
        &[
            GRAY,
            BLUR,
            MASK,
            FEW,
            "op = 'crops', inputs = ['source', 'blobs'], size = [40, 33], order = 'bgr', capacity = 99",
        ],
    ),
    (
        "format = 'i420', size = [99, 51]",
        &[GRAY, BLUR, MASK, FEW, "op = 'crops', inputs = ['source', 'blobs'], size = [16, 5], margin = 9"],
    ),
    (NV12, &[GRAY, BLUR, MASK, FEW, "op = 'crops', inputs = ['convert', 'blobs'], size = [1, 3], fit = 'letterbox'"]),
];
