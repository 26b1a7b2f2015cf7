use super::Chain;

pub(super) const CHAINS: &[Chain] = &[
    (
        "format = 'rgb8', size = [203, 77]",
        &[
            "op = 'color-matrix', matrix = [[1.5, -0.3, -0.2], [0, 1, 0], [0.1, 0.1, 0.8]]",
            "op = 'gamma'",
            "op = 'tensor'",
        ],
    ),
    ("format = 'rgb8', size = [203, 77]", &["op = 'convert', format = 'nv12'"]),
    (
        "format = 'gray8', size = [203, 77]",
        &["op = 'gaussian', size = 3", "op = 'absdiff', inputs = ['source', 'gaussian']"],
    ),
];
