//! A pipeline over several hosts. Each part is simulated by itself, at the rate that the parts and links before it allow.

use std::sync::Arc;
use std::time::Duration;

use planeflow::Graph;
use planeflow::sim::Cost;
use planeflow::surface::Layout;

use super::{Run, Scenario, Simulation};
use crate::file::{Crossing, Spot};
use crate::io::zenoh::WINDOW;
use crate::io::{Description, Remote};
use crate::{Error, Pipeline};

/// What one host does at one hop.
pub struct Part {
    /// The host's name.
    pub host: String,
    /// How many run it. The run is of one.
    pub workers: usize,
    /// Its simulation.
    pub run: Run,
    /// How long a frame usually takes from its camera to this part's sources.
    pub reach: Duration,
}

/// What a link carries.
pub struct Crossed {
    /// Its sink's name.
    pub name: String,
    /// The bytes of a frame.
    pub bytes: usize,
    /// Of all workers together.
    pub fps: f64,
    /// From the first byte's leaving to the last one's arrival.
    pub transit: Duration,
    /// How much of the link its frames take, from 0 to 1.
    pub load: f64,
    reach: Duration,
}

fn sent(graph: &Graph, read: &str) -> Result<Description, Error> {
    let spec =
        graph.find(read).and_then(|node| graph.spec(node)).ok_or_else(|| Error::internal("a link has no frames"))?;
    let files = Arc::default();
    let remote =
        Remote { spec: spec.clone(), is_lossless: false, skips: false, machine: None, files, text: Vec::new() };
    Ok(Description { remote: Some(remote.into()), ..Description::new(Layout::packed(spec.format, spec.size)?).live() })
}

impl Pipeline {
    fn workers_at(&self, spot: Spot) -> usize {
        self.hosts[spot.host].value.workers.unwrap_or(1)
    }

    /// How long the bytes of a frame take to go out, and how long they then take to arrive.
    fn wire_times(&self, Crossing { from, to, .. }: &Crossing, bytes: usize) -> [Duration; 2] {
        let [sender, receiver] = [from, to].map(|spot| &self.hosts[spot.host].value);
        let rate = sender.link_bits_a_second.min(receiver.link_bits_a_second);
        let times = [Duration::from_secs_f64(8.0 * bytes as f64 / rate), sender.link_delay.max(receiver.link_delay)];
        if from.host == to.host { [Duration::ZERO; 2] } else { times }
    }

    fn has_table(&self, name: &str) -> bool {
        let names = self.sources.iter().map(|entry| &entry.name).chain(self.stages.iter().map(|entry| &entry.name));
        names
            .chain(self.sinks.iter().map(|entry| &entry.name))
            .any(|own| own == name || name.starts_with(&format!("{own}/")))
    }
}

/// `load` gives the whole pipeline. `prepare` sets a part on the board that its host names, if it names one.
pub fn simulate_hosts<E: From<Error>>(
    load: impl Fn() -> Result<Pipeline, Error>,
    scenario: &Scenario,
    prepare: impl Fn(Pipeline, Option<&str>) -> Result<Simulation, E>,
) -> Result<(Vec<Part>, Vec<Crossed>), E> {
    let Simulation { pipeline: whole, graph, .. } = prepare(load()?, None)?;
    let crossings = &whole.placement.crossings;
    let pictures = crossings.iter().map(|crossing| sent(&graph, &crossing.read)).collect::<Result<Vec<_>, _>>()?;
    let times = |index: usize| whole.wire_times(&crossings[index], pictures[index].layout.bytes());
    let is_link =
        |name: &str| crossings.iter().any(|crossing| whole.link_names(crossing).iter().any(|own| own == name));
    let mut links: Vec<Option<Crossed>> = crossings.iter().map(|_| None).collect();
    let mut parts = Vec::new();
    for spot in whole.placement.spots.values().copied().collect::<std::collections::BTreeSet<_>>() {
        let workers = whole.workers_at(spot);
        let mut part = load()?;
        part.keep(spot.host, |own| own == spot);
        let mut reach = Duration::ZERO;
        for (index, link) in links.iter().enumerate().filter(|&(index, _)| crossings[index].to == spot) {
            let [_, name] = whole.link_names(&crossings[index]);
            let Some((link, source)) = link.as_ref().zip(part.sources.iter_mut().find(|source| source.name == name))
            else {
                continue;
            };
            source.value.simulated = Some(pictures[index].clone());
            source.value.declared.fps = Some((link.fps / workers as f64).max(0.001));
            reach = reach.max(link.reach);
        }
        // A name that nothing has stays, and is refused.
        let is_own = |of: &Option<String>| {
            of.as_ref().is_none_or(|of| part.has_table(of) || !whole.has_table(of) && !is_link(of))
        };
        let faults = scenario.faults.iter().filter(|fault| is_own(&fault.of)).cloned().collect();
        let own = Scenario { faults, costs: scenario.costs.iter().filter(|cost| is_own(&cost.of)).cloned().collect() };
        let host = &whole.hosts[spot.host];
        let mut simulation = prepare(part, host.value.board.as_deref())?;
        let outbound = || (0..crossings.len()).filter(|&index| crossings[index].from == spot);
        // All that leaves shares one link, as a pool's results share their receiver's.
        let shared = outbound().map(|index| times(index)[0]).sum::<Duration>() * workers as u32;
        for index in outbound().filter(|&index| crossings[index].to.host != spot.host) {
            let [wire, delay] = times(index);
            let window = (WINDOW * whole.workers_at(crossings[index].to)) as u32;
            let [name, _] = whole.link_names(&crossings[index]);
            simulation = simulation.with_cost(Cost::new(&name, shared.max((wire + 2 * delay) / window), None));
        }
        let seconds = simulation.setup.duration.as_secs_f64();
        let run = simulation.with_scenario(own).run()?;
        let profile = &run.outcome().profile;
        let seconds = seconds.min(profile.elapsed_ns as f64 / 1e9).max(1e-9);
        for index in outbound() {
            let [name, _] = whole.link_names(&crossings[index]);
            let Some(sink) = profile.sinks.iter().find(|sink| sink.name == name) else { continue };
            let [wire, delay] = times(index);
            let fps = sink.delivered as f64 / seconds * workers as f64;
            let reach = reach + Duration::from_nanos(sink.latency.p50_ns) + wire + delay;
            let bytes = pictures[index].layout.bytes();
            links[index] =
                Some(Crossed { name, bytes, fps, transit: wire + delay, load: fps * wire.as_secs_f64(), reach });
        }
        parts.push(Part { host: host.name.clone(), workers, run, reach });
    }
    Ok((parts, links.into_iter().flatten().collect()))
}
