use super::Chain;

const GRAY: &str = "format = 'gray8', size = [301, 9]";
const RGB: &str = "format = 'rgb8', size = [64, 37]";
const ROWS: &str = "op = 'infer', model = 'models/rows.onnx', outputs = ['rows']";
const SCALED: &str = "op = 'infer', model = 'models/rows.onnx', outputs = ['scaled']";

// Slots differ in their means, so that one in another's place would show.
pub(super) const CHAINS: &[Chain] = &[
    (GRAY, &["op = 'tensor'", SCALED, "op = 'boxes', layout = 'yolo', capacity = 99", "op = 'nms'"]),
    (
        GRAY,
        &["op = 'detect', model = 'models/rows.onnx', size = [301, 2], layout = 'yolo', outputs = ['scaled'], \
             labels = ['a', 'b'], classes = ['b']"],
    ),
    (
        RGB,
        &[
            "op = 'convert', format = 'gray8'",
            "op = 'threshold', above = 200",
            "op = 'blobs', min_area = 4",
            "op = 'track-objects'",
            "op = 'crops', inputs = ['source', 'track-objects'], size = [5, 3], capacity = 7, every = 2",
            "op = 'infer', model = 'models/rows.onnx', outputs = ['flat']",
            "op = 'attach', inputs = ['track-objects', 'crops', 'infer']",
        ],
    ),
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
