use super::Chain;

const GRAY: &str = "format = 'gray8', size = [203, 77], pitch = 211";
const LENS: &str =
    "format = 'gray8', size = [333, 205], calibration = '../pipelines/examples/lens.yaml', calibration_fit = 'scale'";
/// Makes each frame of noise mostly the last one, so that tracks go on.
const LINGER: &str = "op = 'temporal-denoise', strength = 0.8, motion = 1";
const BLUR: &str = "op = 'gaussian', size = 5";

pub(super) const CHAINS: &[Chain] = &[
    (GRAY, &["op = 'corners', method = 'fast', cell = 5, capacity = 99"]),
    (LENS, &[BLUR, "op = 'corners', method = 'harris', cell = 77"]),
    ("format = 'uyvy', size = [202, 77]", &["op = 'corners', cell = 12, min_distance = 12"]),
    (LENS, &[BLUR, LINGER, "op = 'track', cell = 16"]),
    (
        GRAY,
        &[BLUR, "op = 'track', method = 'fast', threshold = 5, cell = 6, capacity = 70, window = 21, max_error = 9"],
    ),
    ("format = 'nv12', size = [93, 51]", &["op = 'track', cell = 4, window = 7, levels = 1, min_correlation = -1"]),
    ("format = 'gray8', size = [1, 1]", &["op = 'track'"]),
];
