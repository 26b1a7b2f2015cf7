//! The stages that decode a network's outputs, on made-up outputs, against the reference.

use fastrand::Rng;
use planeflow::payload::{DataType, List, TensorSpec, Tensors};
use planeflow::primitive::{Lowering, Operation, Picture, StageError};
use planeflow::surface::{Format, Layout, Surface};
use planeflow::{FrameSpec, Graph, Size, Stamp};
use planeflow_pipelines::ops::{BoxLayout, Boxes, Dense, Nms, Segments, Task};

use crate::{TIMEOUT, Target, assert_same_bytes, bytes_of, samples_of, surface_of};

super::cases![every_layout_gives_the_references_lists, a_wrong_layout_gives_a_fault, maps_give_the_references_pictures];

/// How one number of an output is made.
#[derive(Clone, Copy)]
enum Number {
    Between(f32, f32),
    /// From 0 to 1, mostly small and often tied.
    Chance,
    /// A whole number below this.
    Class(u32),
}
use Number::{Between, Chance, Class};

const CENTRE: Number = Between(-10.0, 138.0);
const SIDE: Number = Between(2.0, 60.0);
const NEAR: Number = Between(-5.0, 70.0);
const FAR: Number = Between(50.0, 140.0);
const SHARE: Number = Between(0.0, 1.0);
const LOGIT: Number = Between(-9.0, 4.0);
const WEIGHT: Number = Between(-1.0, 1.0);

/// An output: its name, its shape for one picture, the axis along which its numbers differ, and those. The last repeats.
type Output = (&'static str, &'static [usize], usize, &'static [Number]);

const YOLO: Output = ("all", &[9, 1500], 0, &[CENTRE, CENTRE, SIDE, SIDE, Chance]);
const YOLO_V5: Output = ("all", &[1008, 9], 1, &[CENTRE, CENTRE, SIDE, SIDE, SHARE, Chance]);
const YOLOX: Output = ("all", &[336, 9], 1, &[WEIGHT, WEIGHT, Between(-1.0, 3.0), Between(-1.0, 3.0), SHARE, Chance]);
const LISTED: Output = ("all", &[300, 6], 1, &[NEAR, NEAR, FAR, FAR, Chance, Class(3)]);
const SHARES: Output = ("boxes", &[100, 4], 1, &[SHARE]);
const SHARED_CORNERS: [Number; 3] = [Between(0.1, 0.5), Between(0.1, 0.5), Between(0.5, 0.9)];
const LOGITS: Output = ("logits", &[100, 7], 1, &[LOGIT]);
const SCORES: Output = ("scores", &[100], 0, &[Chance]);
const CLASSES: Output = ("labels", &[100], 0, &[Class(4)]);
const CORNERS: Output = ("boxes", &[100, 4], 1, &[NEAR, NEAR, FAR]);

const DETECTORS: &[(BoxLayout, Task, &[Output])] = &[
    (BoxLayout::Yolo, Task::Detect, &[YOLO]),
    (BoxLayout::Yolo, Task::Obb, &[("all", &[7, 400], 0, &[CENTRE, CENTRE, SIDE, SIDE, Chance, Chance, LOGIT])]),
    (BoxLayout::Yolo, Task::Pose, &[("all", &[56, 336], 0, &[CENTRE, CENTRE, SIDE, SIDE, Chance, CENTRE])]),
    (
        BoxLayout::Yolo,
        Task::Segment,
        &[
            ("all", &[14, 60], 0, &[CENTRE, CENTRE, SIDE, SIDE, Chance, Chance, WEIGHT]),
            ("maps", &[8, 32, 32], 0, &[WEIGHT]),
        ],
    ),
    (BoxLayout::YoloV5, Task::Detect, &[YOLO_V5]),
    (BoxLayout::Yolox, Task::Detect, &[YOLOX]),
    (BoxLayout::YoloEndToEnd, Task::Detect, &[LISTED]),
    (
        BoxLayout::YoloV7EndToEnd,
        Task::Detect,
        &[("all", &[90, 7], 1, &[Class(2), NEAR, NEAR, FAR, FAR, Class(3), Chance])],
    ),
    (BoxLayout::Detr, Task::Detect, &[LOGITS, SHARES]),
    (BoxLayout::Detr, Task::Detect, &[("logits", &[100, 7], 1, &[Between(-60.0, 90.0)]), SHARES]),
    (BoxLayout::RfDetr, Task::Detect, &[SHARES, LOGITS, ("masks", &[100, 9, 7], 0, &[LOGIT])]),
    (BoxLayout::RtDetr, Task::Detect, &[CLASSES, CORNERS, SCORES]),
    (
        BoxLayout::Ssd,
        Task::Detect,
        &[("detection_boxes", &[100, 4], 1, &SHARED_CORNERS), SCORES, CLASSES, ("num", &[], 0, &[Between(40.0, 90.0)])],
    ),
    (BoxLayout::Ssd, Task::Detect, &[("boxes", &[100, 4], 1, &SHARED_CORNERS), ("scores", &[100, 5], 1, &[Chance])]),
    (BoxLayout::Ssd, Task::Detect, &[CORNERS, SCORES, CLASSES, ("points", &[100, 5, 3], 0, &[CENTRE])]),
];

/// Takes a picture of floats for a network's outputs.
struct AsTensors(Tensors);

impl Operation for AsTensors {
    fn name(&self) -> &'static str {
        "as-tensors"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        lowering.join(&[(inputs[0].clone(), 0)], self.0.spec())
    }
}

/// What the network saw: a letterbox, and a turned picture through a lens.
fn pictures() -> Vec<FrameSpec> {
    let size = Size::new(128, 128);
    let source = FrameSpec::new(Format::Rgb8, Size::new(320, 180));
    let bent = |[x, y]: [f64; 2]| [x * 1.4 + (y - 64.0).powi(2) / 400.0, y * 2.5 - (x - 64.0).powi(2) / 300.0];
    vec![source.moved(size, [0.4; 2], [0.0, 28.0]), source.transposed().warped(size, None, bent)]
}

fn tensors(outputs: &[Output]) -> Tensors {
    let slots = pictures();
    let spec = |(name, shape, ..): &Output| TensorSpec::new(*name, DataType::F32, [&[slots.len()], *shape].concat());
    Tensors::new(outputs.iter().map(spec).collect::<Vec<_>>(), slots).unwrap()
}

fn layout(outputs: &[Output]) -> Layout {
    Layout::packed(Format::F32, tensors(outputs).spec().size).unwrap()
}

fn frame(outputs: &[Output], random: &mut Rng) -> Surface {
    let mut floats = Vec::new();
    for (_, shape, axis, numbers) in outputs {
        let inner: usize = shape.iter().skip(axis + 1).product();
        for index in 0..pictures().len() * shape.iter().product::<usize>() {
            let along = index / inner % shape.get(*axis).unwrap_or(&1);
            floats.push(match numbers[along.min(numbers.len() - 1)] {
                Class(count) => random.u32(..count) as f32,
                _ if !shape.is_empty() && random.u32(..500) == 0 => f32::NAN,
                Between(low, high) => low + (high - low) * random.f32(),
                Chance => (random.f32().powi(4) * 512.0).round() / 512.0,
            });
        }
    }
    let layout = layout(outputs);
    floats.resize(layout.sample_bytes() / size_of::<f32>(), 0.0);
    surface_of(layout, bytemuck::cast_slice(&floats))
}

/// With a sink for each stage of each chain.
fn graph(outputs: &[Output], chains: &[Vec<Box<dyn Operation>>]) -> Graph {
    let mut graph = Graph::new();
    let layout = layout(outputs);
    let source = graph.source("source", FrameSpec::new(Format::F32, layout.size()), layout).unwrap();
    let network = graph.stage("network", &AsTensors(tensors(outputs)), &[source]).unwrap();
    for (number, chain) in chains.iter().enumerate() {
        let mut input = network;
        for stage in chain {
            let name = format!("{}-{number}", stage.name());
            input = graph.stage(&name, &**stage, &[input]).unwrap();
            graph.sink(&format!("{name}-out"), input).unwrap();
        }
    }
    graph
}

/// The first slot's lists have room, and the second's overflow.
fn detector(layout: BoxLayout, task: Task, outputs: &[Output]) -> Graph {
    let chain = |slot: usize| -> Vec<Box<dyn Operation>> {
        let mut boxes = Boxes::new(layout);
        boxes.slot = Some(slot);
        boxes.task = Some(task);
        boxes.capacity = [1000, 9][slot];
        boxes.mask_size = 21;
        let mut nms = Nms::default();
        nms.iou = 0.3;
        nms.across_classes = slot == 1;
        nms.capacity = [300, 2][slot];
        vec![Box::new(boxes), Box::new(nms)]
    };
    graph(outputs, &[chain(0), chain(1)])
}

const MAPS: &[Output] =
    &[("first", &[5, 64, 64], 0, &[LOGIT]), ("last", &[32, 32, 300], 0, &[LOGIT]), ("lone", &[128, 128], 0, &[LOGIT])];

fn maps() -> Graph {
    let mut chains: Vec<Vec<Box<dyn Operation>>> = Vec::new();
    for (index, (name, ..)) in MAPS.iter().enumerate() {
        let mut segments = Segments::default();
        segments.output = Some(name.to_string());
        segments.slot = Some(index % 2);
        segments.threshold = (*name == "lone").then_some(0.0);
        let mut dense = Dense::default();
        dense.output = segments.output.clone();
        dense.slot = Some(0);
        dense.channel = (*name != "lone").then_some(3);
        dense.normalize = index > 0;
        chains.extend([vec![Box::new(segments) as _], vec![Box::new(dense) as _]]);
    }
    graph(MAPS, &chains)
}

/// Graphs with every kind of kernel that these stages have.
pub fn graphs() -> [Graph; 2] {
    let (layout, task, outputs) = DETECTORS[3];
    [detector(layout, task, outputs), maps()]
}

/// The floats of each sink's last frame, which were all the reference's.
fn check(target: Target, graph: &Graph, outputs: &[Output], context: &str) -> Vec<Vec<f32>> {
    let session = target.start(graph);
    let mut random = Rng::with_seed(1);
    let mut last = Vec::new();
    for _ in 0..2 {
        let input = frame(outputs, &mut random);
        session.push(graph.find("source").unwrap(), &input, Stamp::default(), TIMEOUT).unwrap();
        last.clear();
        for (sink, expected) in graph.sinks().zip(graph.reference().evaluate(&[input]).unwrap()) {
            let found = session.pull(sink, TIMEOUT).unwrap().unwrap();
            assert_same_bytes(&bytes_of(found.surface()), &bytes_of(&expected), format_args!("{context}, {sink:?}"));
            last.push(bytemuck::pod_collect_to_vec(&samples_of(&expected)));
        }
    }
    last
}

fn lists(graph: &Graph) -> impl Iterator<Item = &List> {
    graph.sinks().map(|sink| graph.spec(sink).unwrap().content_as().unwrap())
}

fn every_layout_gives_the_references_lists(target: Target) {
    for (number, &(layout, task, outputs)) in DETECTORS.iter().enumerate() {
        let graph = detector(layout, task, outputs);
        let context = format!("case {number}, {layout}");
        let found = check(target, &graph, outputs, &context);
        let counts: Vec<usize> = lists(&graph).zip(&found).map(|(list, cells)| list.items(cells).len()).collect();
        assert!(counts[0] > counts[1] && counts[1] > 2 && counts[3] > 0, "{context}: {counts:?}");
    }
}

fn a_wrong_layout_gives_a_fault(target: Target) {
    let cases: [(BoxLayout, &[Output], &str); 5] = [
        (BoxLayout::YoloV5, &[YOLOX], "as \"yolox\" has them"),
        (BoxLayout::Yolox, &[("all", &[336, 9], 1, &[FAR, FAR, SIDE, SIDE, SHARE])], "as \"yolo-v5\" has them"),
        (BoxLayout::Detr, &[("logits", &[100, 7], 1, &[Between(-9.0, -1.0)]), SHARES], "\"detr-sigmoid\""),
        (BoxLayout::Yolo, DETECTORS[2].2, "above 1"),
        (BoxLayout::YoloEndToEnd, &[("all", &[300, 6], 1, &[NEAR, NEAR, FAR, FAR, SHARE])], "fractions"),
    ];
    for (layout, outputs, words) in cases {
        let graph = detector(layout, Task::Detect, outputs);
        for (list, cells) in lists(&graph).zip(check(target, &graph, outputs, words)) {
            assert!(list.fault(&cells).unwrap().to_string().contains(words), "{words}");
            assert_eq!(list.items(&cells).len(), 0);
        }
    }
}

fn maps_give_the_references_pictures(target: Target) {
    let graph = maps();
    check(target, &graph, MAPS, "maps");
    let picture = |name| graph.spec(graph.find(name).unwrap()).unwrap().to_string();
    assert_eq!(["segments-0", "dense-3", "dense-5"].map(picture), ["gray8 64x36", "f32 32x18", "f32 128x72"]);
    assert!(picture("segments-2").starts_with("gray16"));
}
