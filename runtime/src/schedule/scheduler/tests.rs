//! Which frames the scheduler pairs. Its timing is tested through simulations.

use super::*;
use crate::primitive::{Combine, Lowering, Operation, Picture, StageError};
use crate::surface::{Format, Layout};
use crate::{EngineKind, FrameSpec, Graph, NodeId, PlanOptions, Policy, Queue, Size, Stamping};

struct Sum;

impl Operation for Sum {
    fn name(&self) -> &'static str {
        "sum"
    }

    fn inputs(&self) -> usize {
        2
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let sum = lowering.combine(Combine::Add, [inputs[0].channels[0], inputs[1].channels[0]])?;
        Ok(Picture::new(inputs[0].spec.clone(), vec![sum]))
    }
}

fn source(graph: &mut Graph, name: &str, policy: Policy) -> NodeId {
    let size = Size::new(2, 2);
    let node =
        graph.source(name, FrameSpec::new(Format::Gray8, size), Layout::packed(Format::Gray8, size).unwrap()).unwrap();
    graph.set_queue(node, Queue::new(policy));
    node
}

fn scheduler(graph: &Graph) -> Scheduler<(), Stamp> {
    Scheduler::new(
        &Plan::new(graph, &PlanOptions { engine: Some(EngineKind::Cpu), ..Default::default() }).unwrap(),
        0,
        None,
    )
}

fn stamp(sequence: u64, milliseconds: f64) -> Stamp {
    Stamp::new(sequence, Duration::from_secs_f64(milliseconds / 1e3))
}

/// Two cameras of 100 frames, of which the second is `offset` late and lacks its 40th. Returns the pairs' sequences.
fn pairs(offset: f64) -> (Vec<[u64; 2]>, Counts) {
    let mut graph = Graph::new();
    let cameras = ["left", "right"].map(|name| source(&mut graph, name, Policy::KeepLatest));
    graph.set_stamping(cameras[0], Stamping { tolerance: Some(Duration::from_millis(1)), ..Default::default() });
    let sum = graph.stage("sum", &Sum, &cameras).unwrap();
    graph.sink("out", sum).unwrap();
    let mut scheduler = scheduler(&graph);
    let mut random = fastrand::Rng::with_seed(1);
    let mut pairs = Vec::new();
    for (sequence, source) in
        (0..100).flat_map(|sequence| [(sequence, 0), (sequence, 1)]).filter(|&frame| frame != (40, 1))
    {
        scheduler.arrive(
            source,
            stamp(sequence, 1.0 + sequence as f64 * 33.3 + offset * source as f64 + 0.4 * random.f64() - 0.2),
            (),
        );
        while let Some(flow) = scheduler.ready(|_, _| true) {
            pairs.push([0; 2]);
            scheduler.start(flow, 0, |source, stamp, ()| pairs.last_mut().unwrap()[source] = stamp.sequence);
            scheduler.trunk_ended(flow);
        }
    }
    (pairs, scheduler.counts)
}

#[test]
fn frames_are_paired_by_time_and_a_steady_offset_is_measured() {
    let (found, counts) = pairs(0.0);
    assert_eq!(found, (0..100).filter(|&sequence| sequence != 40).map(|sequence| [sequence; 2]).collect::<Vec<_>>());
    assert_eq!(counts.drops, [(Place::Source(1), DropCause::Lost, 1), (Place::Source(0), DropCause::Unmatched, 1)]);
    let (found, counts) = pairs(16.0);
    assert!(found.is_empty() && (15_500..16_000).contains(&counts.sources[0].nearest_miss.unwrap().as_micros()));
}
