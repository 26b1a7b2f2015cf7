//! Where a simulation's pictures come from, and where its results go.

use std::collections::BTreeMap;

use planeflow::sim::Pixels;
use planeflow::surface::{Layout, Surface};
use planeflow::{Failure, Frame, FrameSpec, Stamp};

use super::Simulation;
use super::inputs::{Looped, copy};
use crate::Error;
use crate::io::{Earlier, Expected, Outgoing, Protected, SinkFiles, Staged, Uri, check_list};

/// By the sink's place in the plan, and then by sequence number.
pub(super) type Kept = BTreeMap<usize, BTreeMap<u64, (Surface, FrameSpec, Stamp)>>;

struct Output {
    files: SinkFiles,
    /// Stands in for a batch's empty slots.
    blank: Surface,
    spec: FrameSpec,
    is_empty: bool,
    has_cues: bool,
}

pub(super) struct Pictures<'a> {
    simulation: &'a Simulation,
    inputs: Vec<Looped<'a>>,
    /// By the place in the plan of a sink, or of a batch's first slot.
    outputs: BTreeMap<usize, Output>,
    kept: Kept,
    /// The whole of the error that ended the run, of which the runtime carries only the text.
    pub(super) error: Option<Error>,
}

fn packed(spec: &FrameSpec) -> Result<Surface, Error> {
    Surface::new(Layout::packed(spec.format, spec.size)?).map_err(Error::from)
}

impl<'a> Pictures<'a> {
    pub(super) fn open(simulation: &'a Simulation) -> Result<Self, Error> {
        let (Simulation { pipeline, graph, pictures, .. }, mut protected) = (simulation, Protected::default());
        pipeline.read_files.iter().for_each(|path| protected.add_file(path));
        let (mut inputs, mut outputs, mut first) = (Vec::new(), BTreeMap::new(), 0);
        for (entry, spec) in pipeline.sources.iter().zip(graph.sources().filter_map(|source| graph.spec(source))) {
            let input = protected.add_source(&entry.value.uri).and_then(|()| Looped::open(&entry.value, spec));
            inputs.push(input.map_err(|error| entry.blame(error))?);
        }
        let specs: Vec<&FrameSpec> = graph.sinks().filter_map(|sink| graph.spec(sink)).collect();
        for sink in pipeline.sinks.iter().filter(|_| simulation.writes_outputs) {
            let (spec, slots) = (specs[first], sink.node_names().len());
            let source = sink.upstream(graph)[0][0];
            let rate = pictures[source].rate_at(pipeline.sources[source].value.declared.fps);
            let expected =
                Expected { slots: sink.value.batch.as_ref().map(|_| slots as u64), ..sink.expected(spec, rate) };
            // What a simulation makes up must not reach anybody.
            let uri = if matches!(sink.value.uri, Uri::Mqtt(_)) { &Uri::Null } else { &sink.value.uri };
            let files = SinkFiles::plain(uri, expected, &mut protected).map_err(|error| sink.blame(error))?;
            if files.keeps_frames() {
                outputs.insert(
                    first,
                    Output {
                        files,
                        blank: packed(spec)?,
                        spec: spec.clone(),
                        is_empty: true,
                        has_cues: sink.cuts_clips(),
                    },
                );
            }
            first += slots;
        }
        Ok(Self { simulation, inputs, outputs, kept: Kept::new(), error: None })
    }

    fn remember(&mut self, outcome: Result<(), Error>) -> Result<(), Failure> {
        outcome.map_err(|error| Failure::new(self.error.insert(error)))
    }

    fn keep_and_write(&mut self, sinks: &[usize], frames: &[Option<&Frame>]) -> Result<(), Error> {
        for (&sink, frame) in sinks.iter().zip(frames).filter_map(|(sink, frame)| Some((sink, (*frame)?))) {
            let kept = self.kept.entry(sink).or_default();
            if kept.len() < self.simulation.kept_frames {
                let own = packed(frame.spec())?;
                copy(frame.surface(), &own)?;
                kept.insert(frame.stamp().sequence, (own, frame.spec().clone(), frame.stamp()));
            }
        }
        let Some(Output { files, blank, spec, is_empty, has_cues }) = self.outputs.get_mut(&sinks[0]) else {
            return Ok(());
        };
        *is_empty = false;
        if *has_cues {
            let [Some(frame), Some(cue)] = *frames else { return Ok(()) };
            return files.write_with_cue(frame.into(), cue.surface());
        }
        let frames = frames.iter().map(|frame| frame.map_or(Outgoing::unstamped(blank, spec), Outgoing::from));
        files.write(&frames.collect::<Vec<_>>(), None)
    }

    /// Gives the outputs their names.
    pub(super) fn finish(self) -> Result<Kept, Error> {
        let written = self.outputs.into_values().filter(|output| !output.is_empty);
        let staged: Vec<Staged> = written.map(|output| output.files.finish()).collect::<Result<_, _>>()?;
        staged.into_iter().try_for_each(|output| output.publish(Earlier::Replace)).map(|()| self.kept)
    }
}

impl Pixels for Pictures<'_> {
    fn fill(&mut self, source: usize, sequence: u64, surface: &Surface) -> Result<(), Failure> {
        let outcome = self.inputs[source].read(sequence, surface);
        self.remember(outcome.map_err(|error| self.simulation.pipeline.sources[source].blame(error)))
    }

    fn take(&mut self, sinks: &[usize], frames: &[Option<&Frame>]) -> Result<(), Failure> {
        let checked = frames.iter().flatten().copied().try_for_each(check_list);
        let outcome = checked.and_then(|()| self.keep_and_write(sinks, frames));
        self.remember(outcome)
    }
}
