use super::Chain;

const GRAY: &str = "format = 'gray8', size = [301, 9]";
const RGB: &str = "format = 'rgb8', size = [64, 37]";
const ROWS: &str = "op = 'infer', model = 'models/rows.onnx', outputs = ['rows']";
const SCALED: &str = "op = 'infer', model = 'models/rows.onnx', outputs = ['scaled']";

// Slots differ in their means, so that one in another's place would show.
pub(super) const CHAINS: &[Chain] = &[
    (GRAY, &["op = 'tensor'", SCALED, "op = 'boxes', layout = 'yolo', capacity = 99", "op = 'nms'"]),
    (RGB, &["op = 'tensor'", ROWS, "op = 'dense', normalize = true"]),
    (GRAY, &["op = 'tensor'", ROWS, "op = 'segments', threshold = 0.5", "op = 'colormap', palette = 'classes'"]),
    (
        RGB,
        &[
            "op = 'center-crop', size = [31, 30]",
            "op = 'tensor'",
            "op = 'infer', model = 'models/rows.onnx', outputs = ['flat']",
            "op = 'top-k', k = 2",
            "op = 'overlay', inputs = ['source', 'top-k']",
        ],
    ),
    (
        RGB,
        &[
            "op = 'tensor', name = 'a'",
            "op = 'tensor', name = 'b', input = 'source', mean = 0.5",
            "op = 'infer', model = 'models/rows.onnx', outputs = ['flat'], inputs = ['a', 'b', 'b', 'a', 'b']",
        ],
    ),
    (
        GRAY,
        &[
            "op = 'tensor', name = 'a'",
            "op = 'tensor', name = 'b', input = 'source', mean = 0.5",
            "op = 'infer', model = 'models/rows.onnx', outputs = ['flat'], inputs = ['b', 'a']",
        ],
    ),
];
