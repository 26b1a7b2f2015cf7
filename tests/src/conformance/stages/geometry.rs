use super::Chain;

const GRAY: &str = "format = 'gray8', size = [203, 77]";
const RGB: &str = "format = 'rgb8', size = [203, 77]";
const NV12: &str = "format = 'nv12', size = [202, 78]";
const MOSAIC: &str = "format = 'bayer-rggb10', size = [203, 77]";

// A stage that is alone reads and writes surfaces in place, and so takes other paths than one in a chain.
pub(super) const CHAINS: &[Chain] = &[
    (RGB, &["op = 'resize', size = [90, 50]", "op = 'letterbox', size = [64, 64]"]),
    (NV12, &["op = 'convert', format = 'rgb8'", "op = 'resize', size = [54, 21]"]),
    (NV12, &["op = 'convert', format = 'bgr8'", "op = 'resize', size = [45, 26], method = 'nearest'"]),
    ("format = 'yuyv', size = [201, 9]", &["op = 'convert', format = 'rgb8'", "op = 'resize', size = [67, 3]"]),
    (GRAY, &["op = 'layout', to = 'block-linear', block_height = 2"]),
    (RGB, &["op = 'undistort', calibration = '../pipelines/examples/lens.yaml', calibration_fit = 'scale'"]),
    (RGB, &["op = 'crop', corner = [7, 3], size = [150, 70]"]),
    (NV12, &["op = 'center-crop', size = [40, 40], shorter = 47, method = 'antialiased-cubic'"]),
    (RGB, &["op = 'pad', left = 9, top = 2, right = 70, bottom = 80, border = 'mirror'"]),
    (RGB, &["op = 'flip', direction = 'both'"]),
    (GRAY, &["op = 'flip', direction = 'horizontal'"]),
    (RGB, &["op = 'rotate', degrees = 90"]),
    (GRAY, &["op = 'rotate', degrees = -90"]),
    (NV12, &["op = 'rotate', degrees = 270"]),
    (MOSAIC, &["op = 'pad', left = 3, bottom = 4, border = 'replicate'", "op = 'rotate', degrees = 90"]),
    (NV12, &["op = 'pad', left = 4, right = 3, fill = [200, 30, 90]", "op = 'pad', top = 6, border = 'mirror'"]),
    (GRAY, &["op = 'rotate', degrees = 31, expand = true"]),
    (RGB, &["op = 'rotate', degrees = -70, method = 'nearest', border = 'replicate'"]),
    (NV12, &["op = 'warp-affine', matrix = [[0.9, 0.3, -5], [-0.2, 1.1, 12]], size = [131, 99], fill = 90"]),
    (RGB, &["op = 'warp-perspective', matrix = [[0.9, 0.1, 2], [-0.05, 1, 3], [0.001, 0.002, 1]]"]),
    (GRAY, &["op = 'warp-perspective', matrix = [[0.8, -0.15, 20], [0.17, 0.8, -8], [0.0002, 0, 1]]"]),
    (RGB, &["op = 'warp-perspective', matrix = [[-1, 0, 190], [0.125, 1, -9], [0, 0.00001, 1]], size = [256, 80]"]),
    (NV12, &["op = 'warp-perspective', matrix = [[1, 0.1, 2], [0, 1, 3], [0.001, 0, 1]], fill = 63"]),
    ("format = 'bayer-grbg12p', size = [204, 77]", &["op = 'flip', direction = 'both'"]),
    ("format = 'bayer-grbg10p', size = [256, 20]", &["op = 'rotate', degrees = 0"]),
    (RGB, &["op = 'flip', direction = 'vertical'"]),
    (GRAY, &["op = 'remap', map = '../tools/src/self_test/waves.npy'"]),
    (RGB, &["op = 'resize', size = [135, 51], method = 'nearest'"]),
    (NV12, &["op = 'resize', size = [101, 39], method = 'area'"]),
    ("format = 'rgb8', size = [202, 78]", &["op = 'resize', size = [101, 39]"]),
    (GRAY, &["op = 'resize', size = [271, 103], method = 'cubic'"]),
    (RGB, &["op = 'resize', size = [40, 30], method = 'antialiased-lanczos'"]),
    (RGB, &["op = 'pyramid-down'", "op = 'pyramid-up', size = [203, 77]"]),
    ("format = 'gray8', size = [256, 40]", &["op = 'pyramid-down'", "op = 'resize', size = [256, 40]"]),
    (GRAY, &["op = 'pyramid', level = 1, kind = 'laplacian'"]),
    (NV12, &["op = 'pyramid', level = 3"]),
];
