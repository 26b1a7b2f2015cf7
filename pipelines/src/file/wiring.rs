//! Names, what each table reads, and an order in which the stages can be built.

use std::collections::{HashMap, HashSet};
use std::ops::{Deref, DerefMut};
use std::path::PathBuf;

use super::stand_ins::StandIn;
use crate::Error;
use crate::calibration::check_pair;
use crate::error::suggest;
use crate::table::{Places, Table};

/// What sources, stages and sinks have in common.
#[derive(Clone)]
pub(crate) struct Node {
    pub(crate) name: String,
    is_named: bool,
    inputs: Option<Vec<String>>,
    /// The stage that gates it.
    pub(super) when: Option<String>,
    pub(super) stand_in: Option<StandIn>,
    calibration: Option<PathBuf>,
    pub(crate) places: Places,
    /// Its `uri` was replaced, so the file is not to blame for it.
    pub(crate) is_redirected: bool,
    pub(super) host: Option<String>,
    /// What is wrong with it here, which does not matter if another host runs it.
    pub(super) fault: Option<Error>,
    /// In one host's part: how often its frames have gone from host to host.
    pub(crate) hop: usize,
}

#[derive(Clone)]
pub(crate) struct Entry<T> {
    node: Node,
    pub(crate) value: T,
}

impl<T> Entry<T> {
    pub(super) fn new(
        table: &Table,
        name: Option<String>,
        default_name: &str,
        inputs: Option<Vec<String>>,
        value: T,
    ) -> Self {
        let (is_named, name) = (name.is_some(), name.unwrap_or_else(|| default_name.into()));
        let (calibration, places) = (table.path("calibration"), table.places());
        Self {
            node: Node {
                name,
                is_named,
                inputs,
                when: None,
                stand_in: None,
                calibration,
                places,
                is_redirected: false,
                host: None,
                fault: None,
                hop: 0,
            },
            value,
        }
    }
}

impl Node {
    /// An entry that no table has, whose faults are this one's.
    pub(super) fn beside<T>(&self, name: String, inputs: Vec<String>, value: T) -> Entry<T> {
        let node = Self {
            name,
            inputs: Some(inputs),
            when: None,
            stand_in: None,
            calibration: None,
            fault: None,
            ..self.clone()
        };
        Entry { node, value }
    }
}

impl<T> Deref for Entry<T> {
    type Target = Node;

    fn deref(&self) -> &Node {
        &self.node
    }
}

impl<T> DerefMut for Entry<T> {
    fn deref_mut(&mut self) -> &mut Node {
        &mut self.node
    }
}

impl Node {
    pub(super) fn inputs(&self) -> &[String] {
        self.inputs.as_deref().unwrap_or_default()
    }

    /// Whether it reads the table called `name` or a further output of that, or is gated by it.
    pub(super) fn depends_on(&self, name: &str) -> bool {
        self.inputs().iter().chain(&self.when).any(|read| read == name || owner(read) == Some(name))
    }

    /// Makes it read `new` wherever it read `old`.
    pub(super) fn rewire(&mut self, old: &str, new: &str) {
        let stand_in = self.stand_in.as_mut().map(|stand_in| &mut stand_in.name);
        let names = self.inputs.iter_mut().flatten().chain(&mut self.when).chain(stand_in);
        names.filter(|name| *name == old).for_each(|name| *name = new.into());
    }

    pub(crate) fn blame(&self, error: Error) -> Error {
        if self.is_redirected && error.key().is_none_or(|key| key == "uri") { error } else { self.places.blame(error) }
    }

    fn position(&self) -> usize {
        self.places.header.span.start
    }
}

/// The stage that `name` is an output of, if it is `STAGE/OUTPUT`.
pub(super) fn owner(name: &str) -> Option<&str> {
    name.rsplit_once('/').map(|(stage, _)| stage)
}

pub(super) fn name_all(nodes: &mut [&mut Node]) -> Result<(), Error> {
    let mut taken = HashSet::new();
    if let Some(node) = nodes.iter().find(|node| node.is_named && !taken.insert(node.name.clone())) {
        return Err(node.blame(
            Error::new(format!("the name {:?} is used twice", node.name), "give each table its own").at_key("name"),
        ));
    }
    let mut counts: HashMap<String, usize> = HashMap::new();
    for node in nodes.iter_mut().filter(|node| !node.is_named) {
        let base = node.name.clone();
        let count = counts.entry(base.clone()).or_insert(1);
        while !taken.insert(node.name.clone()) {
            *count += 1;
            node.name = format!("{base}-{count}");
        }
    }
    Ok(())
}

/// Gives every table a name, and every stage and sink inputs that exist. Checks the stereo pairs that names state.
pub(super) fn connect<A, B, C>(
    sources: &mut [Entry<A>],
    stages: &mut [Entry<B>],
    sinks: &mut [Entry<C>],
) -> Result<(), Error> {
    let (source_count, readable_count) = (sources.len(), sources.len() + stages.len());
    let sources = sources.iter_mut().map(|entry| &mut entry.node);
    let stages = stages.iter_mut().map(|entry| &mut entry.node);
    let mut nodes: Vec<&mut Node> =
        sources.chain(stages).chain(sinks.iter_mut().map(|entry| &mut entry.node)).collect();
    name_all(&mut nodes)?;

    let readable: Vec<(usize, String)> =
        nodes[..readable_count].iter().map(|node| (node.position(), node.name.clone())).collect();
    let names: HashSet<&str> = readable.iter().map(|(_, name)| &**name).collect();
    for (index, node) in nodes.iter_mut().enumerate().skip(source_count) {
        let above = readable.iter().filter(|(position, _)| *position < node.position()).max();
        // A program that writes TOML may sort the kinds of table, and then the order within each kind is all there is.
        let (_, default) = above.unwrap_or(&readable[index.min(readable_count) - 1]);
        node.inputs.get_or_insert_with(|| vec![default.clone()]);
        let is_known = |name: &str| names.contains(name) || owner(name).is_some_and(|stage| names.contains(stage));
        let mut read =
            node.inputs().iter().map(|name| ("input", name)).chain(node.when.iter().map(|name| ("when", name)));
        if let Some((key, unknown)) = read.find(|(_, name)| !is_known(name)) {
            let help = suggest(unknown, readable.iter().map(|(_, name)| &**name));
            return Err(node.blame(Error::new(format!("no source or stage is named {unknown:?}"), help).at_key(key)));
        }
    }
    check_stereo_pairs(&nodes.iter().map(|node| &**node).collect::<Vec<_>>())
}

/// The tables whose calibration describes `node`'s pictures: the nearest that it reads, and any that read it.
fn calibrated_with<'a>(node: &'a Node, by_name: &HashMap<&str, &'a Node>) -> Vec<&'a Node> {
    let input = |node: &&'a Node| if let [only] = node.inputs() { by_name.get(only.as_str()).copied() } else { None };
    // Cycles are found later.
    let lineage = |node: &'a Node| std::iter::successors(Some(node), input).take(by_name.len());
    let readers = by_name.values().copied().filter(|other| other.calibration.is_some() && other.name != node.name);
    let mut found: Vec<&Node> = readers.filter(|other| lineage(other).any(|above| above.name == node.name)).collect();
    found.extend(lineage(node).find(|above| above.calibration.is_some()));
    found.sort_by_key(|node| node.position());
    found
}

/// Two tables whose names differ only in `left` and `right` are a stereo pair.
fn check_stereo_pairs(nodes: &[&Node]) -> Result<(), Error> {
    let by_name: HashMap<&str, &Node> = nodes.iter().map(|&node| (node.name.as_str(), node)).collect();
    let mut checked = HashSet::new();
    for left in nodes.iter().filter(|node| node.name.to_lowercase().contains("left")) {
        let partner = left.name.to_lowercase().replace("left", "right");
        let Some(right) = nodes.iter().find(|node| node.name.to_lowercase() == partner) else { continue };
        let of_right = calibrated_with(right, &by_name);
        for one in calibrated_with(left, &by_name) {
            for other in of_right.iter().filter(|other| other.name != one.name) {
                let paths = one.calibration.as_ref().zip(other.calibration.as_ref());
                let Some((left_path, right_path)) = paths.filter(|&paths| checked.insert(paths)) else { continue };
                let pair = format!("the stereo pair {:?} and {:?}", left.name, right.name);
                check_pair(left_path, right_path)
                    .map_err(|error| one.blame(error.about(pair).at_key("calibration")))?;
            }
        }
    }
    Ok(())
}

/// Puts each stage after those that it reads, and otherwise keeps the file's order.
pub(super) fn sort<T>(mut pending: Vec<Entry<T>>) -> Result<Vec<Entry<T>>, Error> {
    let mut unplaced: HashSet<String> = pending.iter().map(|stage| stage.name.clone()).collect();
    let mut sorted = Vec::new();
    while !pending.is_empty() {
        let is_ready = |stage: &Entry<T>| {
            let is_awaited = |read: &String| {
                unplaced.contains(read)
                    || !sorted.iter().any(|done: &Entry<T>| done.name == *read)
                        && owner(read).is_some_and(|owner| owner != stage.name && unplaced.contains(owner))
            };
            !stage.inputs().iter().chain(&stage.when).any(is_awaited)
        };
        let ready = pending.remove(pending.iter().position(is_ready).ok_or_else(|| cycle(&pending))?);
        unplaced.remove(&ready.name);
        sorted.push(ready);
    }
    Ok(sorted)
}

/// Each of `stuck` reads another, so following the inputs must come back to one.
fn cycle<T>(stuck: &[Entry<T>]) -> Error {
    let mut path = vec![&stuck[0]];
    while let Some(next) = stuck.iter().find(|other| path[path.len() - 1].depends_on(&other.name)) {
        if let Some(start) = path.iter().position(|seen| seen.name == next.name) {
            path.drain(..start);
            break;
        }
        path.push(next);
    }
    let names: Vec<String> = path.iter().chain(path.first()).map(|stage| format!("{:?}", stage.name)).collect();
    let message = format!("the stages form a cycle: {}", names.join(" reads "));
    path[0].blame(Error::new(message, "make one of them read a source, or a stage outside the cycle").at_key("input"))
}
