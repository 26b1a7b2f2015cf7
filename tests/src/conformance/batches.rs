//! Pictures that are joined into one surface.

use fastrand::Rng;
use planeflow::payload::{DataType, TensorSpec, Tensors};
use planeflow::plan::Cut;
use planeflow::primitive::{Absent, Lowering, Operation, Picture, StageError};
use planeflow::surface::Layout;
use planeflow::{EngineKind, Graph, Plan, StageOptions, Stamp};
use planeflow_pipelines::ops::{Letterbox, ToTensor};

use crate::{TIMEOUT, Target, assert_same_bytes, bytes_of, chain, random};

super::cases![kernels_write_their_slots_and_other_parts_are_copied];

/// Its inputs back to back.
struct Join;

impl Operation for Join {
    fn name(&self) -> &'static str {
        "join"
    }

    fn most_inputs(&self) -> usize {
        64
    }

    fn when_absent(&self, _: usize) -> Option<Absent> {
        Some(Absent::Hold)
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let mut parts = Vec::new();
        let mut end = 0_usize;
        for input in inputs {
            let start = end.next_multiple_of(input.spec.format.element().bytes());
            end = start + Layout::packed(input.spec.format, input.spec.size)?.sample_bytes();
            parts.push((input.clone(), start));
        }
        let all = Tensors::new([TensorSpec::new("all", DataType::U8, [end])], vec![inputs[0].spec.clone()])?;
        lowering.join(&parts, all.spec())
    }
}

/// Six letterboxed tensors that only the batch reads; then one that is there twice, one that has a slower rate, a pitched
/// source, and a tensor that this leaves at an odd place.
fn graph() -> Graph {
    let mut graph = chain("format = 'rgb8', size = [45, 19], pitch = 160", &["op = 'gamma'"]);
    let source = graph.find("source").unwrap();
    let mut tensor = |number: u32, every: u64| {
        let mut letterbox = Letterbox::new([32, 24].into());
        letterbox.fill = vec![f64::from(20 * number)];
        let boxed = graph.stage(&format!("letterbox-{number}"), &letterbox, &[source]).unwrap();
        let mut options = StageOptions::default();
        options.every = Some(every);
        let normalized = ToTensor::normalized([f64::from(number) / 10.0; 3], [0.5; 3]);
        graph.stage_with(&format!("tensor-{number}"), &normalized, &[boxed], options).unwrap()
    };
    let mut inputs: Vec<_> = (0..7).map(|number| tensor(number, 1)).collect();
    inputs.extend([inputs[6], tensor(7, 3), source, tensor(8, 1)]);
    let batch = graph.stage("batch", &Join, &inputs).unwrap();
    graph.sink("joined", batch).unwrap();
    graph
}

fn kernels_write_their_slots_and_other_parts_are_copied(target: Target) {
    let graph = graph();
    let plan = Plan::new(&graph, &target.plan_options()).unwrap();
    let slots: Vec<_> = plan.steps().iter().filter(|step| step.slot.is_some()).collect();
    let direct = slots.iter().filter(|step| step.group.as_ref().is_some_and(|group| group.cut == Cut::Slot)).count();
    let can_write_slots = matches!(target.kind(), EngineKind::Cpu | EngineKind::Gpu);
    assert_eq!([slots.len(), direct], [11, if can_write_slots { 6 } else { 0 }]);

    let session = target.start(&graph);
    let mut reference = graph.reference();
    let random = &mut Rng::with_seed(1);
    for frame in 0..8 {
        let input = random::frame(random, plan.buffers()[plan.sources()[0].buffer].layout.clone());
        session.push(plan.sources()[0].node, &input, Stamp::default(), TIMEOUT).unwrap();
        for (sink, expected) in graph.sinks().zip(reference.evaluate(&[input]).unwrap()) {
            let found = session.pull(sink, TIMEOUT).unwrap().unwrap();
            assert_same_bytes(&bytes_of(found.surface()), &bytes_of(&expected), format_args!("frame {frame}"));
        }
    }
}
