use super::Chain;

const GRAY: &str = "format = 'gray8', size = [203, 77]";
const COLOR: &str = "format = 'rgb8', size = [131, 45]";
const DEEP: &str = "format = 'gray16', size = [70, 41]";
/// Rows of whole chunks are read and written where they lie.
const EVEN_GRAY: &str = "format = 'gray8', size = [128, 37]";
const EVEN_COLOR: &str = "format = 'bgr8', size = [64, 21]";

const WIDE_KERNEL: &str = "op = 'convolve', kernel = [[0.1, -0.3, 0.2, 0, 0.03, 0.1, 0.01, 0.2, -0.1], \
    [0.4, 0.07, 0, 0.1, -0.2, 0.1, 0.1, 0, 0.02], [-0.2, 0.05, 0.05, 0.1, 0.1, 0.2, -0.13, 0.1, 0]]";

/// A blur hides the faults of what precedes it, so most chains are of one stage.
pub(super) const CHAINS: &[Chain] = &[
    (GRAY, &["op = 'gaussian', size = 5", "op = 'gradient'"]),
    (GRAY, &["op = 'gradient', border = 'zero'", "op = 'threshold', above = 501"]),
    (EVEN_GRAY, &["op = 'gaussian', size = 5", "op = 'gradient'", "op = 'threshold', above = 96"]),
    (EVEN_GRAY, &["op = 'gaussian', size = 3", "op = 'gradient'", "op = 'threshold', above = 0"]),
    (EVEN_COLOR, &["op = 'gaussian', size = 5, border = 'zero'"]),
    (GRAY, &["op = 'gaussian', size = [5, 3]"]),
    (GRAY, &["op = 'gaussian', sigma = 2.5"]),
    (COLOR, &["op = 'gaussian', size = [63, 7], sigma = [9, 1.2], border = 'zero'"]),
    (DEEP, &["op = 'gaussian', sigma = [11, 0.8]"]),
    (COLOR, &["op = 'box', size = 3"]),
    (GRAY, &["op = 'box', size = 15, border = 'zero'"]),
    (COLOR, &["op = 'box', size = [127, 5]"]),
    (DEEP, &["op = 'box', size = [11, 7]"]),
    (COLOR, &["op = 'median', size = 3"]),
    (GRAY, &["op = 'median', size = 5"]),
    ("format = 'rgba16', size = [67, 20]", &["op = 'median', size = 5, border = 'mirror'"]),
    (GRAY, &["op = 'scharr', dy = 1", "op = 'median', size = [7, 5], border = 'zero'"]),
    (COLOR, &["op = 'median', size = 9"]),
    (COLOR, &["op = 'median', size = 5"]),
    (COLOR, &["op = 'laplacian', size = 7, format = 'rgb8'"]),
    (COLOR, &[WIDE_KERNEL]),
    (GRAY, &[WIDE_KERNEL]),
    (COLOR, &["op = 'erode', size = 3", "op = 'dilate', size = 7, shape = 'ellipse'"]),
    (GRAY, &["op = 'dilate', size = [15, 9]"]),
    (DEEP, &["op = 'erode', size = [21, 17], shape = 'ellipse'"]),
    ("format = 'nv12', size = [90, 50]", &["op = 'sharpen'", "op = 'dilate', size = 5, shape = 'cross'"]),
    (COLOR, &["op = 'convolve', kernel = [[0.1, -0.3, 0.2], [0.4, 0.7, 0], [-0.2, 0.05, 0.05]]"]),
    (DEEP, &["op = 'convolve', kernel = [[0.1, -0.3, 0.2], [0.4, 0.7, 0], [-0.2, 0.05, 0.05]], format = 's16'"]),
    (COLOR, &["op = 'convolve', across = [0.1, 0.2, 0.9, -0.3, 0.1], down = [0.3, 0.6, 0.1]"]),
    (GRAY, &["op = 'sobel', dx = 1, size = 5", "op = 'laplacian'"]),
    (GRAY, &["op = 'laplacian', size = 5"]),
    (EVEN_GRAY, &["op = 'scharr', dx = 1, border = 'zero'"]),
    ("format = 'gray8', size = [320, 9]", &["op = 'sobel', dy = 1"]),
    (EVEN_GRAY, &["op = 'median', size = 3"]),
    (EVEN_COLOR, &["op = 'median', size = 3, border = 'mirror'"]),
    (EVEN_COLOR, &["op = 'dilate', size = [3, 13]"]),
    (EVEN_GRAY, &["op = 'box', size = 7"]),
    (EVEN_GRAY, &["op = 'convolve', across = [0.3, 0.5, 0.2], down = [0.3, 0.6, 0.1], format = 'f32'"]),
    (EVEN_COLOR, &["op = 'gaussian', size = 3"]),
    (EVEN_COLOR, &["op = 'gaussian', sigma = 1.2"]),
    (EVEN_COLOR, &["op = 'box', size = 3"]),
    (EVEN_COLOR, &["op = 'erode', size = 5, shape = 'cross', border = 'zero'"]),
    (COLOR, &["op = 'bilateral', size = 5, sigma_color = 90, sigma_space = 2"]),
    (DEEP, &["op = 'bilateral', sigma_color = 9000, sigma_space = 3.5"]),
];
