//! What the planner derives for the PVA, and what it does when it cannot.

use std::path::Path;

use fastrand::Rng;
use planeflow::plan::{Cut, GpuMemory, Lane};
use planeflow::primitive::{Lowering, Operation, Picture, StageError};
use planeflow::surface::{Element, Format};
use planeflow::{EngineKind, FrameSpec, Graph, Plan, PlanOptions, Size};
use planeflow_pipelines::Pipeline;
use planeflow_pipelines::ops::Gaussian;
use planeflow_tests::{Target, chain, packed, random};

const PVA: Lane = Lane::Compute(EngineKind::Pva);
const CPU: Lane = Lane::Compute(EngineKind::Cpu);

fn lanes(plan: &Plan) -> Vec<Lane> {
    plan.steps().iter().map(|step| step.lane).collect()
}

#[test]
fn each_benchmark_job_is_one_step_on_every_vpu_of_every_generation() {
    for job in ["nv12-tensor", "nv12-tensor-512", "raw-tensor", "rectify", "edges", "detile"] {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../tools/peers/jobs/{job}.toml"));
        let graph = Pipeline::load(&path).unwrap().graph().unwrap();
        for target in [1, 2, 3].map(Target::Pva) {
            let plan = Plan::new(&graph, &target.plan_options()).unwrap();
            assert_eq!(
                (lanes(&plan), plan.steps()[0].dma().unwrap().timings().len()),
                (vec![PVA], target.machine().unwrap().vpus()),
                "{job}"
            );
        }
    }
}

/// Otherwise the conformance suite could pass by running everything on the CPU. A formula that fetches from a whole
/// second picture seldom fits the first generation's VMEM, so the other stages have a tighter bound of their own.
#[test]
fn few_random_stages_are_sent_to_the_cpu() {
    let (mut stages, mut evicted, mut others) = (0, Vec::new(), Vec::new());
    for case in (0..400).map(|seed| random::case(&mut Rng::with_seed(seed))) {
        let plan = Plan::new(&case.graph, &Target::Pva(1).plan_options()).unwrap();
        stages += case.stages.len();
        for warning in plan.warnings().iter().filter(|warning| warning.contains("as the PVA cannot")) {
            // A stage is named after its line of the description.
            let mut lines = case.description.lines().enumerate();
            let (_, line) = lines.find(|(index, _)| warning.starts_with(&format!("stage \"stage {index}\""))).unwrap();
            evicted.push(warning.clone());
            if !(line.contains("RandomFormula") && line.contains("inputs: 2")) {
                others.push(line.to_owned());
            }
        }
    }
    assert!(evicted.len() * 20 < stages, "of {stages}: {evicted:#?}");
    assert!(others.len() * 100 < stages, "of {stages}: {others:#?}");
}

/// A lookup of 128 KiB.
struct Negate;

impl Operation for Negate {
    fn name(&self) -> &'static str {
        "negate"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        Ok(Picture::new(inputs[0].spec.clone(), lowering.table(&inputs[0].channels, Element::U16, |value| !value)?))
    }
}

#[test]
fn what_does_not_fit_vmem_is_cut_and_then_sent_to_the_cpu_with_a_warning() {
    let plan = |generation, operations: &[&dyn Operation]| {
        let mut graph = Graph::new();
        let mut node = graph
            .source("in", FrameSpec::new(Format::Gray16, Size::new(64, 64)), packed(Format::Gray16, 64, 64))
            .unwrap();
        for (index, operation) in operations.iter().enumerate() {
            node = graph.stage(&index.to_string(), *operation, &[node]).unwrap();
        }
        graph.sink("out", node).unwrap();
        Plan::new(&graph, &Target::Pva(generation).plan_options()).unwrap()
    };
    let blur = Gaussian::new(3, planeflow::primitive::Border::Zero);
    assert_eq!(lanes(&plan(2, &[&blur, &Negate])), [PVA]);

    let cut = plan(2, &[&Negate, &Negate]);
    assert_eq!(
        (lanes(&cut), &cut.steps()[0].group.as_ref().unwrap().cut),
        (vec![PVA, PVA], &Cut::Unfit(EngineKind::Pva))
    );

    let evicted = plan(1, &[&blur, &Negate]);
    assert_eq!(lanes(&evicted), [PVA, CPU]);
    assert!(evicted.warnings()[0].ends_with("is 131072; it must be at most 65536"), "{:?}", evicted.warnings());
}

#[test]
fn a_layout_that_descriptors_cannot_address_gets_a_conversion() {
    for (offset, expected) in [(512, &[PVA][..]), (64, &[CPU, PVA])] {
        let source = format!(
            "format = 'gray8', size = [64, 64], layout = 'block-linear', block_height = 2, offsets = [{offset}]"
        );
        assert_eq!(
            lanes(&Plan::new(&chain(&source, &["op = 'gradient'"]), &Target::Pva(2).plan_options()).unwrap()),
            expected
        );
    }
}

#[test]
fn one_graph_mixes_three_engines_and_a_board_without_a_pva_says_so() {
    let stages =
        ["op = 'gaussian', size = 3, engine = 'pva'", "op = 'gradient', engine = 'gpu'", "op = 'threshold', above = 9"];
    let (graph, mut options) = (chain("format = 'gray8', size = [64, 64]", &stages), Target::cpu().plan_options());
    options.gpu_memory = Some(GpuMemory::Separate);
    assert_eq!(
        lanes(&Plan::new(&graph, &options).unwrap()),
        [PVA, Lane::Upload, Lane::Compute(EngineKind::Gpu), Lane::Download, CPU]
    );

    options.pva = planeflow_board::Board::named("orin-nano-8").unwrap().pva();
    let error = Plan::new(&graph, &options).err().unwrap();
    assert!(error.node() == graph.find("gaussian") && error.to_string().contains("the board has no PVA"));
    assert_ne!(
        Plan::new(&chain("format = 'gray8', size = [8, 8]", &[]), &PlanOptions::default()).unwrap().engine(),
        EngineKind::Pva
    );
}
