//! Generated CUDA compiles for every board's architecture. This needs NVRTC, and no GPU.

use std::path::Path;

use fastrand::Rng;
use libtest_mimic::Trial;
use planeflow::cuda::{Chip, Nvrtc};
use planeflow::plan::GpuMemory;
use planeflow::{Graph, Plan};
use planeflow_pipelines::Pipeline;
use planeflow_tests::conformance::{detections, parameters, stages};
use planeflow_tests::{Target, chain, is_required, random};

/// Xavier, Orin, Hopper and Thor, each with the NVRTC releases that know it. No release knows them all.
const ARCHITECTURES: [(u32, std::ops::Range<u32>); 4] = [(72, 11..13), (87, 11..99), (90, 12..99), (110, 13..99)];
const RANDOM_GRAPHS: u64 = 24;

/// The examples and the benchmark's jobs.
fn shipped_graphs() -> impl Iterator<Item = Graph> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let folders = ["pipelines/examples", "tools/peers/jobs"].map(|folder| root.join(folder).read_dir().unwrap());
    let paths = folders.into_iter().flatten().map(|entry| entry.unwrap().path());
    paths
        .filter(|path| path.extension().is_some_and(|extension| extension == "toml"))
        .map(|path| Pipeline::load(&path).unwrap().graph().unwrap())
}

fn compile_all(architecture: u32) {
    let random = (0..RANDOM_GRAPHS).map(|seed| random::case(&mut Rng::with_seed(seed)).graph);
    let mut options = Target::Gpu(GpuMemory::Separate).plan_options();
    options.is_for_board = true;
    let chip = Chip::new(architecture, 8).unwrap();
    let sources: Vec<String> = shipped_graphs()
        .chain(random)
        .chain(stages::chains().map(|(source, stages)| chain(source, stages)))
        .chain(detections::graphs())
        .chain(parameters::versions().map(|versions| versions[0][0].clone()))
        .chain([chain("format = 'nv12', size = [34, 6]", &["op = 'previous', when = 'source'"])])
        .flat_map(|graph| Plan::new(&graph, &options).unwrap().cuda_sources(&chip))
        .collect();
    assert!(sources.len() > RANDOM_GRAPHS as usize);
    for source in sources {
        let cubin =
            Nvrtc::get().unwrap().compile(&source, architecture).unwrap_or_else(|error| panic!("{error}\n{source}"));
        assert!(cubin.starts_with(b"\x7fELF"));
    }
    for graph in shipped_graphs() {
        for occupancy in Plan::new(&graph, &options).unwrap().occupancies(&chip).unwrap().into_iter().flatten() {
            assert!(occupancy.registers > 0 && occupancy.fraction >= 0.25, "{occupancy}");
        }
    }
    let source =
        "extern \"C\" __global__ void k(int* p) { __shared__ int s[1000]; s[*p] = 1; __syncthreads(); *p = s[9]; }";
    let resources = Nvrtc::get().unwrap().resources(source, architecture).unwrap();
    assert_eq!((resources.shared_bytes, resources.barriers), (4000, 1));
}

/// So a change of them compiles nothing, and kernels that were compiled ahead of time serve for every value.
fn the_source_of_a_live_stage_is_the_same_for_all_its_values() {
    let chip = Chip::new(87, 8).unwrap();
    let options = Target::Gpu(GpuMemory::Shared).plan_options();
    let sources = |graph: &Graph| Plan::new(graph, &options).unwrap().cuda_sources(&chip);
    for (case, versions) in parameters::versions().enumerate() {
        let first = sources(&versions[0][0]);
        assert!(!first.is_empty() && versions.iter().all(|[live, _]| sources(live) == first), "case {case}");
    }
}

pub(crate) fn trials() -> Vec<Trial> {
    let major = Nvrtc::get().ok().and_then(|nvrtc| nvrtc.version().split('.').next()?.parse::<u32>().ok());
    let trial = |(architecture, releases): (u32, std::ops::Range<u32>)| {
        let run = move || {
            compile_all(architecture);
            Ok(())
        };
        let can_run = major.is_some_and(|major| releases.contains(&major)) || is_required("nvrtc");
        Trial::test(format!("nvrtc::compiles_for_sm_{architecture}"), run).with_ignored_flag(!can_run)
    };
    let live = Trial::test("the_source_of_a_live_stage_is_the_same_for_all_its_values", || {
        the_source_of_a_live_stage_is_the_same_for_all_its_values();
        Ok(())
    });
    ARCHITECTURES.map(trial).into_iter().chain([live]).collect()
}
