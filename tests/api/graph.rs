//! What the builder refuses.

use planeflow::primitive::Border;
use planeflow::surface::Format;
use planeflow::{FrameSpec, Graph, MAX_STAGES, NodeId, Plan, PlanError, Size};
use planeflow_pipelines::ops::{AbsDiff, Demosaic, Gamma, Gaussian, Letterbox, Resize};
use planeflow_tests::{Target, packed};

use crate::support::{assert_refused, cpu_plan};

fn with_source() -> (Graph, NodeId) {
    let mut graph = Graph::new();
    let source = graph.source("camera", FrameSpec::new(Format::Gray8, Size::new(8, 8)), packed(Format::Gray8, 8, 8));
    (graph, source.unwrap())
}

#[test]
fn a_refused_node_leaves_the_graph_as_it_was() {
    let (mut graph, source) = with_source();
    let sink = graph.sink("out", source).unwrap();
    let spec = FrameSpec::new(Format::Gray8, Size::new(8, 8));
    let cases = [
        (graph.stage("camera", &Gamma::default(), &[source]), "already taken"),
        (graph.stage("new", &Gamma::default(), &[sink]), "reads a sink"),
        (graph.stage("new", &AbsDiff::default(), &[source]), "reads 2 input(s), but was given 1"),
        (graph.stage("new", &Demosaic::default(), &[source]), "its input is gray8"),
        (graph.stage("new", &Gaussian::new(4, Border::Zero), &[source]), "3, 5 or 7"),
        (graph.stage("new", &Resize::new(Size::new(16385, 1)), &[source]), "16384"),
        (graph.stage("new", &Letterbox::new(Size::new(0, 0)), &[source]), "16384"),
        (graph.source("new", spec, packed(Format::Rgb8, 8, 8)), "does not hold pictures of gray8"),
        (Graph::new().sink("new", source), "another graph"),
    ];
    cases.into_iter().for_each(|(result, cause)| assert_refused(result, &[cause]));
    assert_eq!((graph.find("new"), cpu_plan(&graph).steps().len()), (None, 1));
}

#[test]
fn a_plan_needs_a_sink_a_reader_for_each_node_and_a_frame_in_flight() {
    let ((mut graph, source), mut options) = (with_source(), Target::cpu().plan_options());
    assert_eq!(Plan::new(&graph, &options).err(), Some(PlanError::NoSink));
    let idle = graph.stage("idle", &Gamma::default(), &[source]).unwrap();
    graph.sink("out", source).unwrap();
    assert_eq!(Plan::new(&graph, &options).err().unwrap().node(), Some(idle));
    options.frames_in_flight = 0;
    assert_eq!(Plan::new(&graph, &options).err(), Some(PlanError::FramesInFlight(0)));
}

#[test]
fn the_most_stages_can_be_planned_and_one_more_is_refused() {
    let ((mut graph, mut last), blur) = (with_source(), Gaussian::new(3, Border::Mirror));
    for index in 0..MAX_STAGES {
        last = graph.stage(&index.to_string(), &blur, &[last]).unwrap();
    }
    assert_refused(graph.stage("extra", &blur, &[last]), &["at most 1024 stages"]);
    graph.sink("out", last).unwrap();
    let stages = |step: &planeflow::plan::Step| step.group.as_ref().unwrap().stages.len();
    assert_eq!(cpu_plan(&graph).steps().iter().map(stages).sum::<usize>(), MAX_STAGES);
}
