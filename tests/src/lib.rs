//! What the test programs share: the engines to cross with, and short ways to make and compare surfaces.

pub mod conformance;
#[cfg(doctest)]
mod manual;
pub mod random;
mod target;

use std::path::Path;
use std::time::Duration;

use planeflow::surface::{Format, Layout, Surface};
use planeflow::{Graph, Size};
use planeflow_pipelines::Pipeline;
pub use target::{Target, has_onnx_runtime, is_required, with_onnx_runtime};

/// Long enough for an emulator or a sanitizer.
pub const TIMEOUT: Duration = Duration::from_secs(300);

/// A packed layout.
pub fn packed(format: Format, width: u32, height: u32) -> Layout {
    Layout::packed(format, Size::new(width, height)).unwrap()
}

/// A host surface of `layout` whose planes hold `samples`, packed and back to back, and whose padding is 0xAA.
pub fn surface_of(layout: Layout, mut samples: &[u8]) -> Surface {
    let surface = Surface::wrap(vec![0xAA; layout.bytes()], layout).unwrap();
    for (index, plane) in surface.layout().planes().iter().enumerate() {
        let rows = samples.split_off(..plane.row_bytes() * plane.rows()).unwrap();
        surface.write(TIMEOUT).unwrap().copy_to_plane(index, rows).unwrap();
    }
    assert!(samples.is_empty());
    surface
}

/// A host surface's planes, packed and back to back.
pub fn samples_of(surface: &Surface) -> Vec<u8> {
    let mut samples = Vec::new();
    surface.read(TIMEOUT).unwrap().copy_packed(&mut samples);
    samples
}

/// A host surface's memory, padding included.
pub fn bytes_of(surface: &Surface) -> Vec<u8> {
    surface.read(TIMEOUT).unwrap()[..surface.layout().bytes()].to_vec()
}

/// 16-bit samples as bytes.
pub fn words(samples: impl IntoIterator<Item = u16>) -> Vec<u8> {
    samples.into_iter().flat_map(u16::to_le_bytes).collect()
}

/// The text of a pipeline file with one source and a chain of stages, each given as the inside of an inline table.
pub fn chain_text(source: &str, stages: &[&str], sink_uri: &str) -> String {
    let stages: String = stages.iter().map(|stage| format!("  {{ {stage} }},\n")).collect();
    format!("source = [{{ {source} }}]\nstage = [\n{stages}]\nsink = [{{ uri = '{sink_uri}' }}]\n")
}

/// The graph of such a chain, from a source of `source`'s keys to a host sink.
pub fn chain(source: &str, stages: &[&str]) -> Graph {
    let graph = |sink_uri| {
        let text = chain_text(&format!("uri = 'pattern:', {source}"), stages, sink_uri);
        Pipeline::parse(&text, &Path::new(env!("CARGO_MANIFEST_DIR")).join("chain.toml")).unwrap().graph()
    };
    // An array cannot hold every list.
    graph("unused.npy").or_else(|error| graph("unused.jsonl").map_err(|_| error)).unwrap()
}

/// Fails at the first byte that differs, without printing whole frames.
#[track_caller]
pub fn assert_same_bytes(found: &[u8], expected: &[u8], context: impl std::fmt::Display) {
    assert_eq!(found.len(), expected.len(), "{context}");
    if found != expected {
        let differences = || (0..found.len()).filter(|&at| found[at] != expected[at]);
        let at = differences().next().unwrap();
        let count = differences().count();
        panic!("{count} of {} bytes differ, first at {at}: {} for {}\n{context}", found.len(), found[at], expected[at]);
    }
}
