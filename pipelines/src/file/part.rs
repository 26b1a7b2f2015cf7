//! One host's part of a pipeline: its own tables, with a key wherever frames come or go.

use std::sync::Arc;
use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use planeflow::Policy;

use super::hosts::{Crossing, Spot};
use super::{Pipeline, Sink, Source};
use crate::io::LinkKeys;
use crate::io::zenoh::{Network, Role};

/// Frames of one source have the very same stamps, whichever way they have come.
const SAME_STAMP: Duration = Duration::from_micros(1);

impl Pipeline {
    fn key(&self, Crossing { read, to, .. }: &Crossing) -> String {
        let [read, host] = [read, &self.hosts[to.host].name].map(|name| utf8_percent_encode(name, NON_ALPHANUMERIC));
        format!("planeflow/{read}-to-{host}-{}", to.hop)
    }

    /// What the sink of `crossing` is called, and its source.
    pub(crate) fn link_names(&self, Crossing { read, from, to }: &Crossing) -> [String; 2] {
        let [sender, receiver] = [from, to].map(|spot| &self.hosts[spot.host].name);
        let others = || self.placement.crossings.iter().filter(|other| other.read == *read && other.to.host == to.host);
        let hop = if others().count() > 1 { format!(" {}", to.hop) } else { String::new() };
        let plain = read.replace('/', " ");
        let is_free = from.host != to.host && hop.is_empty() && plain == *read;
        [format!("{plain} to {receiver}{hop}"), if is_free { plain } else { format!("{plain} from {sender}{hop}") }]
    }

    /// Of two that both listen, the later one connects.
    fn network_of(&self, own: usize) -> Network {
        let mut network = self.hosts[own].value.network.clone();
        for (index, other) in self.hosts.iter().enumerate().filter(|&(index, _)| index != own) {
            let joins =
                |Crossing { from, to, .. }: &Crossing| [[own, index], [index, own]].contains(&[from.host, to.host]);
            if self.placement.crossings.iter().any(joins) && (index < own || network.listen.is_empty()) {
                network.connect.extend(other.value.network.listen.iter().cloned());
            }
        }
        network
    }

    /// Leaves only what runs at the spots of `host` that `is_kept` accepts.
    pub(crate) fn keep(&mut self, host: usize, is_kept: impl Fn(Spot) -> bool) {
        let placement = self.placement.clone();
        let is_own = |spot: Spot| spot.host == host && is_kept(spot);
        let inbound = |to: Spot| placement.crossings.iter().filter(move |crossing| crossing.to == to);
        // Ways that meet again must have the same frames, so then only a camera's own queue drops any.
        let blocks = placement.crossings.iter().any(|crossing| inbound(crossing.to).count() > 1)
            || self.sources.iter().any(|source| source.value.policy == Some(Policy::Block));
        let own = &self.hosts[host];
        let role = match own.value.workers {
            Some(_) => Role::Worker(own.name.clone(), Arc::default()),
            None => Role::Host(own.name.clone()),
        };
        let keys = LinkKeys {
            network: self.network_of(host),
            compression: own.value.compression,
            role,
            ..LinkKeys::default()
        };
        let is_pool = |spot: Spot| self.hosts[spot.host].value.workers.is_some();
        let mut sources = Vec::new();
        let mut sinks = Vec::new();
        let mut renamed = Vec::new();
        for crossing @ Crossing { read, from, to } in &placement.crossings {
            let [sink_name, source_name] = self.link_names(crossing);
            if is_own(*from) {
                let mut keys = LinkKeys { blocks: (blocks || is_pool(*from)).then_some(true), ..keys.clone() };
                if is_pool(*to) {
                    keys.role = Role::Dispatcher;
                }
                let mut sink = own.beside(sink_name, vec![read.clone()], Sink::linked(self.key(crossing), keys));
                sink.hop = from.hop;
                sinks.push(sink);
            }
            if is_own(*to) {
                // Only the sender before a pool drops frames, and a worker holds no more than it must.
                let blocks = (blocks || is_pool(*from) || is_pool(*to)).then_some(true);
                let mut source = Source::linked(self.key(crossing), &source_name, LinkKeys { blocks, ..keys.clone() });
                let has_one_origin = inbound(*to).all(|other| placement.origin(&other.read) == placement.origin(read));
                source.tolerance = (has_one_origin && inbound(*to).count() > 1).then_some(SAME_STAMP);
                let mut source = own.beside(source_name.clone(), Vec::new(), source);
                source.hop = to.hop;
                sources.push(source);
                renamed.push((*to, read, source_name));
            }
        }
        let keep = |node: &mut super::wiring::Node| {
            let spot = placement.spots[&node.name];
            node.hop = spot.hop;
            renamed.iter().filter(|(to, ..)| *to == spot).for_each(|(_, read, name)| node.rewire(read, name));
            is_own(spot)
        };
        self.sources.retain_mut(|entry| keep(entry));
        self.stages.retain_mut(|entry| keep(entry));
        self.sinks.retain_mut(|entry| keep(entry));
        self.sources.extend(sources);
        self.sources.sort_by_key(|source| source.hop);
        self.sinks.extend(sinks);
        let names: Vec<String> = self.sinks.iter().flat_map(super::Entry::node_names).collect();
        self.budgets.retain(|budget| budget.sink.as_ref().is_none_or(|sink| names.contains(sink)));
        self.costs
            .retain(|cost| cost.of.as_ref().and_then(|of| placement.spots.get(of)).is_none_or(|&spot| is_own(spot)));
    }
}
