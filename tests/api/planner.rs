//! Groups, cuts, copies and pools. A GPU is planned for, and not used.

use std::path::Path;

use planeflow::memory::MemoryKind;
use planeflow::plan::{Cut, GpuMemory, Lane};
use planeflow::{EngineKind, Graph, Plan, PlanError};
use planeflow_pipelines::Pipeline;
use planeflow_tests::{Target, chain};

use crate::support::{assert_says, cpu_plan};

const GRAY: &str = "format = 'gray8', size = [256, 128]";
const BLUR: &str = "op = 'gaussian', size = 7";
const CPU: Lane = Lane::Compute(EngineKind::Cpu);
const GPU: Lane = Lane::Compute(EngineKind::Gpu);

fn gpu_plan(graph: &Graph, memory: GpuMemory) -> Plan {
    Plan::new(graph, &Target::Gpu(memory).plan_options()).unwrap()
}

fn cuts(plan: &Plan) -> Vec<Cut> {
    plan.steps().iter().filter_map(|step| Some(step.group.clone()?.cut)).collect()
}

fn lanes(plan: &Plan) -> Vec<Lane> {
    plan.steps().iter().map(|step| step.lane).collect()
}

/// Each pool's memory, and its number of surfaces.
fn pools(plan: &Plan) -> Vec<(MemoryKind, usize)> {
    plan.buffers().iter().map(|buffer| (buffer.memory, buffer.count)).collect()
}

#[test]
fn each_benchmark_job_is_one_step() {
    for job in ["nv12-tensor", "nv12-tensor-512", "raw-tensor", "raw-tensor-512", "rectify", "edges", "detile"] {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../tools/peers/jobs/{job}.toml"));
        let graph = Pipeline::load(&path).unwrap().graph().unwrap();
        assert_eq!(lanes(&cpu_plan(&graph)), [CPU], "{job}");
        assert_eq!(lanes(&gpu_plan(&graph, GpuMemory::Shared)), [GPU], "{job}");
    }
}

#[test]
fn each_cut_gives_its_reason() {
    let first_cut = |stages: &[&str]| cuts(&gpu_plan(&chain(GRAY, stages), GpuMemory::Shared))[0].clone();
    let shrink = "op = 'resize', size = [16, 8], method = 'antialiased'";
    assert_eq!(first_cut(&[BLUR]), Cut::Sink);
    assert_eq!(first_cut(&[BLUR, "op = 'gamma', engine = 'cpu'"]), Cut::OtherEngine(EngineKind::Cpu));
    let fan_out = [BLUR, "op = 'gamma'", "op = 'absdiff', inputs = ['gaussian', 'gamma']"];
    assert_eq!(first_cut(&fan_out), Cut::FanOut { readers: 2 });
    assert!(matches!(first_cut(&[BLUR; 8]), Cut::Halo { pixels } if pixels % 3 == 0));
    assert!(matches!(first_cut(&[BLUR, shrink]), Cut::Recomputed { times: 49.. }));
    assert_eq!(first_cut(&["op = 'gamma'"; 100]), Cut::TooLarge);
}

#[test]
fn without_fusion_a_long_chain_takes_turns_with_two_surfaces() {
    let mut options = Target::cpu().plan_options();
    (options.fuse, options.frames_in_flight) = (false, 5);
    let plan = Plan::new(&chain(GRAY, &[BLUR; 6]), &options).unwrap();
    assert_eq!(cuts(&plan), [vec![Cut::FusionOff; 5], vec![Cut::Sink]].concat());
    assert_eq!(pools(&plan), [5, 1, 1, 5].map(|count| (MemoryKind::Host, count)));
    assert_eq!(plan.peak_bytes(), 12 * 256 * 128);
}

#[test]
fn a_discrete_gpu_gets_copies_and_an_integrated_one_maps() {
    use MemoryKind::{Device, Mapped, Pinned};
    let mut graph = chain(GRAY, &[BLUR]);
    let discrete = gpu_plan(&graph, GpuMemory::Separate);
    assert_eq!(lanes(&discrete), [Lane::Upload, GPU, Lane::Download]);
    assert_eq!(pools(&discrete), [(Pinned, 3), (Device, 3), (Device, 3), (Pinned, 3)]);
    assert_eq!(pools(&gpu_plan(&graph, GpuMemory::Shared)), [(Mapped, 3), (Mapped, 3)]);

    ["source", "sink"].into_iter().for_each(|name| graph.keep_on_engine(graph.find(name).unwrap()));
    assert_eq!(lanes(&gpu_plan(&graph, GpuMemory::Separate)), [GPU]);

    let mixed = chain(GRAY, &[BLUR, "op = 'gamma', engine = 'cpu'", BLUR]);
    let there_and_back = [Lane::Upload, GPU, Lane::Download];
    assert_eq!(lanes(&gpu_plan(&mixed, GpuMemory::Separate)), [&there_and_back[..], &[CPU], &there_and_back].concat());
}

#[test]
fn the_sources_format_alone_sizes_its_pool() {
    for (format, bytes_a_pixel) in [("gray8", 1.0), ("nv12", 1.5), ("yuyv", 2.0), ("rgba16", 8.0)] {
        let plan = cpu_plan(&chain(&GRAY.replace("gray8", format), &["op = 'convert', format = 'rgb8'"]));
        let frame = (256.0 * 128.0 * bytes_a_pixel) as usize;
        assert_eq!(plan.buffers()[plan.sources()[0].buffer].bytes(), 3 * frame, "{format}");
        assert_eq!((plan.steps()[0].bytes_read, plan.steps()[0].bytes_written), (frame, 256 * 128 * 3), "{format}");
    }
}

#[test]
fn a_budget_one_byte_short_names_the_stage() {
    let (graph, mut options) = (chain(GRAY, &[BLUR, "op = 'gamma', name = 'curve'"]), Target::cpu().plan_options());
    let needed = cpu_plan(&graph).peak_bytes();
    options.memory_budget = Some(needed);
    assert!(Plan::new(&graph, &options).is_ok());
    options.memory_budget = Some(needed - 1);
    let error = Plan::new(&graph, &options).err().unwrap();
    assert!(matches!(error, PlanError::OverBudget { node, .. } if Some(node) == graph.find("curve")));
    assert_says(error, &["\"curve\"", &needed.to_string()]);
}

#[test]
fn likely_mistakes_draw_a_warning() {
    let warnings = |source, stage| cpu_plan(&chain(source, &[stage])).warnings().join("\n");
    assert_says(warnings("format = 'bayer-rggb10'", "op = 'demosaic'"), &["stage \"demosaic\"", "`levels`"]);
    assert_says(warnings("format = 'rgb8'", "op = 'tensor', mean = 123.7"), &["divide `mean` and `std` by 255"]);
    assert_eq!(warnings("format = 'rgb8'", "op = 'tensor', mean = 0.5"), "");
}
