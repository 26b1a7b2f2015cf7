//! Every operation by name, on every engine, against the scalar primitives.

mod adaptive;
mod color;
mod features;
mod filter;
mod geometry;
mod network;
mod objects;
mod raw;
mod stereo;
mod tracking;

use crate::{TIMEOUT, Target, assert_same_bytes, bytes_of, chain, has_onnx_runtime, random, with_onnx_runtime};
use fastrand::Rng;
use libtest_mimic::Trial;
use planeflow::{EngineKind, Graph, Plan, Session, Stamp};

/// A source's keys, and a chain of stages that follows it.
pub type Chain = (&'static str, &'static [&'static str]);

pub(crate) const FAMILIES: [(&str, &[Chain]); 9] = [
    ("adaptive", adaptive::CHAINS),
    ("color", color::CHAINS),
    ("features", features::CHAINS),
    ("filter", filter::CHAINS),
    ("geometry", geometry::CHAINS),
    ("objects", objects::CHAINS),
    ("raw", raw::CHAINS),
    ("stereo", stereo::CHAINS),
    ("tracking", tracking::CHAINS),
];

/// The chains that this machine can plan.
pub fn chains() -> impl Iterator<Item = &'static Chain> {
    FAMILIES.iter().flat_map(|(_, chains)| *chains).chain(network::CHAINS.iter().filter(|_| has_onnx_runtime()))
}

/// Enough for state to be written, read and written again.
const FRAMES: usize = 3;

fn check(target: Target, graph: &Graph, context: &str) {
    let (source, sink) = (graph.sources().next().unwrap(), graph.sinks().next().unwrap());
    let plan = Plan::new(graph, &target.plan_options()).unwrap();
    let session = Session::start(&plan, &target.cpu_options(3)).unwrap_or_else(|error| panic!("{error}\n{context}"));
    let (random, mut reference) = (&mut Rng::with_seed(context.len() as u64), graph.reference());
    for frame in 0..FRAMES {
        let input = random::frame(random, plan.buffers()[plan.sources()[0].buffer].layout.clone());
        session.push(source, &input, Stamp::default(), TIMEOUT).unwrap();
        let (found, expected) = (session.pull(sink, TIMEOUT).unwrap().unwrap(), reference.evaluate(&[input]).unwrap());
        assert_same_bytes(
            &bytes_of(found.surface()),
            &bytes_of(&expected[0]),
            format_args!("frame {frame}: {context}"),
        );
    }
}

pub(crate) fn trials(target: Target) -> impl Iterator<Item = Trial> {
    let trial = move |(family, chains): (&str, &'static [Chain])| {
        target.trial(&format!("stages::{family}"), move |target| {
            for it @ (source, stages) in chains {
                let mut graph = chain(source, stages);
                // It would stay with its input, on the CPU.
                if let Some((filter, engine)) = graph.find("filter").zip(target.plan_options().engine) {
                    graph.place(filter, engine);
                }
                check(target, &graph, &format!("{it:?}"));
            }
        })
    };
    FAMILIES.into_iter().map(trial).chain([with_onnx_runtime(trial(("network", network::CHAINS)))])
}

/// A test that every operation is in a chain.
pub fn coverage() -> Trial {
    Trial::test("stages::every_operation_is_in_a_chain_and_states_its_engines", || {
        let stages =
            || FAMILIES.iter().flat_map(|(_, chains)| *chains).chain(network::CHAINS).flat_map(|(_, stages)| *stages);
        let tables = planeflow_pipelines::ops::reference();
        let names = tables.iter().map(|table| table.name).skip_while(|&name| name != "stage").skip(1);
        let missing: Vec<_> =
            names.filter(|name| !stages().any(|stage| stage.contains(&format!("op = '{name}'")))).collect();
        assert!(missing.is_empty(), "add {missing:?}");
        // The reference says which engines a stage lacks, and a plan warns of each pass that it moves for that.
        // Those that make a list of what is on the CPU belong there.
        let at_home = ["blobs", "filter", "track-objects", "count"];
        for (source, stages) in FAMILIES.iter().flat_map(|(_, chains)| *chains) {
            let plan = Plan::new(&chain(source, stages), &Target::Pva(2).plan_options()).unwrap();
            let is_used = |name| stages.iter().any(|stage| stage.contains(&format!("op = '{name}'")));
            let mut used = tables.iter().filter(|table| is_used(table.name) && !at_home.contains(&table.name));
            // `point-cloud` is a formula, but for the routine that `voxel` adds.
            let has_voxels = stages.iter().any(|stage| stage.contains("voxel ="));
            let lacks = has_voxels || used.any(|table| !table.engines.contains(&EngineKind::Pva));
            assert_eq!(plan.warnings().iter().any(|warning| warning.contains("no code for")), lacks, "{stages:?}");
        }
        Ok(())
    })
}
