//! The `[[host]]` table, and which host runs each source, stage and sink.

use std::collections::HashMap;
use std::time::Duration;

use super::Pipeline;
use super::wiring::{Entry, Node, owner};
use crate::error::suggest;
use crate::io::zenoh::{MOST_WORKERS, Network};
use crate::ops::Files;
use crate::table::Table;
use crate::tables::{Compression, HostKeys};
use crate::{Error, keys};

pub(crate) struct Host {
    pub(super) network: Network,
    pub(super) compression: Option<Compression>,
    pub(crate) workers: Option<usize>,
    pub(crate) board: Option<String>,
    pub(crate) link_bits_a_second: f64,
    pub(crate) link_delay: Duration,
}

/// A host, by its place in the file, and how often frames have gone from host to host before they come there.
///
/// Two spots of one host share no flow, so that a frame can leave and come back while later ones go on.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Spot {
    pub(crate) hop: usize,
    pub(crate) host: usize,
}

/// The frames of one source or stage, on their way to another spot.
#[derive(Clone, PartialEq)]
pub(crate) struct Crossing {
    pub(crate) read: String,
    pub(crate) from: Spot,
    pub(crate) to: Spot,
}

#[derive(Clone, Default)]
pub(crate) struct Placement {
    pub(crate) spots: HashMap<String, Spot>,
    pub(crate) crossings: Vec<Crossing>,
    /// For each source and stage, the source whose stamps it has.
    origins: HashMap<String, String>,
}

pub(super) fn read(table: &Table, files: &mut Files) -> Result<Entry<Host>, Error> {
    let keys: HostKeys = table.parse()?;
    let certificates = [&keys.ca_file, &keys.cert_file, &keys.key_file];
    let network = Network::new([&keys.listen, &None], certificates, keys.insecure, &files.folder);
    let rate = keys.link_mbit_s.unwrap_or(940.0);
    let refuse = |key, message: &str, help: &str| Err(Error::new(message, help).at_key(key));
    if keys.workers.is_some_and(|count| !(1..=MOST_WORKERS).contains(&count)) {
        return refuse("workers", "a pool cannot have so many workers", "give 1 to 64");
    } else if keys.workers.is_some() && !network.listen.is_empty() {
        return refuse("listen", "workers cannot all listen at one address", "give `listen` to the hosts around them");
    } else if network.listen.iter().any(|endpoint| endpoint.contains("/0.0.0.0:") || endpoint.contains("/[::]:")) {
        return refuse(
            "listen",
            "the other hosts cannot connect to that",
            "give the address at which they reach this one",
        );
    } else if !(0.001..=1e6).contains(&rate) {
        return refuse("link_mbit_s", "that is no rate of a link", "give 0.001 to 1000000");
    }
    let host = Host {
        network,
        compression: keys.compression,
        workers: keys.workers,
        board: keys.board,
        link_bits_a_second: rate * 1e6,
        link_delay: keys::milliseconds("link_ms", keys.link_ms.unwrap_or(0.2))?,
    };
    Ok(Entry::new(table, Some(keys.name), "host", None, host))
}

impl Placement {
    /// The source or stage that gives what is `read`.
    fn giver<'a>(&self, read: &'a str) -> &'a str {
        owner(read).filter(|_| !self.spots.contains_key(read)).unwrap_or(read)
    }

    pub(super) fn origin(&self, read: &str) -> Option<&String> {
        self.origins.get(self.giver(read))
    }

    /// All that `node` reads has been added.
    fn add(&mut self, node: &Node, hosts: &[Entry<Host>], is_sink: bool) -> Result<(), Error> {
        let reads = node.inputs().iter().chain(&node.when);
        let reads: Vec<(&String, Spot)> =
            reads.filter_map(|read| Some((read, *self.spots.get(self.giver(read))?))).collect();
        let above = reads.first().map(|(_, spot)| *spot).unwrap_or_default();
        let host = match &node.host {
            Some(name) => find(hosts, name).map_err(|error| node.blame(error.at_key("host")))?,
            // A pool's results go back to where its frames came from.
            None if is_sink && hosts[above.host].value.workers.is_some() => {
                self.crossings.iter().find(|crossing| crossing.to == above).map_or(0, |crossing| crossing.from.host)
            }
            None => above.host,
        };
        let hop = reads.iter().map(|(_, from)| from.hop + usize::from(from.host != host)).max().unwrap_or(0);
        let to = Spot { hop, host };
        for (read, from) in reads.into_iter().filter(|(_, from)| *from != to) {
            let crossing = Crossing { read: read.clone(), from, to };
            if !self.crossings.contains(&crossing) {
                self.crossings.push(crossing);
            }
        }
        let origin = node.inputs().first().and_then(|read| self.origin(read)).unwrap_or(&node.name).clone();
        self.origins.insert(node.name.clone(), origin);
        self.spots.insert(node.name.clone(), to);
        Ok(())
    }
}

pub(super) fn find(hosts: &[Entry<Host>], name: &str) -> Result<usize, Error> {
    hosts.iter().position(|host| host.name == name).ok_or_else(|| {
        let help = if hosts.is_empty() {
            "add a `[[host]]` table".into()
        } else {
            suggest(name, hosts.iter().map(|host| &*host.name))
        };
        Error::new(format!("no host is named {name:?}"), help)
    })
}

impl Pipeline {
    /// Finds where everything runs, and refuses what cannot run there.
    pub(super) fn place(&mut self) -> Result<(), Error> {
        let nodes =
            self.sources.iter().map(|entry| (&**entry, false)).chain(self.stages.iter().map(|entry| (&**entry, false)));
        let mut placement = Placement::default();
        for (node, is_sink) in nodes.chain(self.sinks.iter().map(|entry| (&**entry, true))) {
            if node.host.is_some() || !self.hosts.is_empty() {
                placement.add(node, &self.hosts, is_sink)?;
            }
        }
        self.placement = placement;
        for host in 0..self.hosts.len() {
            if self.hosts[host].value.workers.is_some() {
                self.share(host)?;
            }
        }
        for Crossing { read, from, to } in &self.placement.crossings {
            let [from, to] = [from, to].map(|spot| &self.hosts[spot.host]);
            if from.name != to.name && [from, to].iter().all(|host| host.value.network.listen.is_empty()) {
                let message = format!("{read:?} goes from host {:?} to {:?}, and neither listens", from.name, to.name);
                return Err(to.blame(Error::new(message, "give `listen` to one that has no `workers`")));
            }
        }
        Ok(())
    }

    /// Marks the stages of the host at `pool`, which has workers.
    fn share(&mut self, pool: usize) -> Result<(), Error> {
        let Placement { spots, crossings, .. } = &self.placement;
        let is_in_pool = |node: &Node| spots[&node.name].host == pool;
        let ends = self.sources.iter().map(|entry| &**entry).chain(self.sinks.iter().map(|entry| &**entry));
        let taken = crossings.iter().filter(|crossing| crossing.to.host == pool).count();
        let given = crossings.iter().filter(|crossing| crossing.from.host == pool).count();
        let host = &self.hosts[pool];
        if let Some(end) = ends.into_iter().find(|end| is_in_pool(end)) {
            let message = format!("the workers of {:?} cannot share a source or a sink", host.name);
            return Err(end.blame(Error::new(message, "give it another `host`").at_key("host")));
        } else if taken != given || taken > 1 {
            let message = format!("the workers of {:?} take {taken} input(s) and give {given} result(s)", host.name);
            return Err(host.blame(Error::new(message, "let them take one, and give one to one host")));
        }
        for stage in self.stages.iter_mut().filter(|stage| is_in_pool(stage)) {
            if stage.when.is_some() || stage.value.options.every.is_some() {
                let help = "give `every` or `when` to a stage before them";
                return Err(stage.blame(Error::new("workers run their stages on every frame that they get", help)));
            }
            stage.value.is_shared = true;
        }
        Ok(())
    }
}
