//! What a run has counted and delivered.

use planeflow::Graph;
use planeflow::profile::Link;

use crate::endpoint::LinkCounts;
use crate::io::{Delivery, Progress};
use crate::lock::lock;
use crate::ops::Total;
use crate::{Pipeline, totals};

#[derive(Clone, Default)]
pub(super) struct Results {
    pub(super) totals: Vec<Total>,
    pub(super) deliveries: Vec<Delivery>,
    pub(super) links: Vec<Link>,
}

/// Where those are found.
pub(super) struct Watcher {
    /// For each sink.
    progress: Vec<Option<Progress>>,
    links: Vec<LinkCounts>,
    /// Of the sessions before this one, whose stages have started afresh since.
    earlier: Vec<Total>,
    latest: Vec<Total>,
}

impl Watcher {
    pub(super) fn new(progress: Vec<Option<Progress>>, links: Vec<LinkCounts>) -> Self {
        Self { progress, links, earlier: Vec::new(), latest: Vec::new() }
    }

    pub(super) fn look(&mut self, pipeline: &Pipeline, graph: &Graph) -> Results {
        let mut found = totals::totals(graph, pipeline.stages.iter().map(|stage| &*stage.name));
        // A stage with new parameters shows no totals until it has had a frame.
        self.latest.retain(|old| found.iter().all(|new| new.stage != old.stage));
        self.latest.append(&mut found);
        let mut totals = self.latest.clone();
        for total in &mut totals {
            let is_same =
                |old: &&Total| (&old.stage, &old.name, old.direction) == (&total.stage, &total.name, total.direction);
            total.count += self.earlier.iter().filter(is_same).map(|old| old.count).sum::<u64>();
        }
        let deliveries = self
            .progress
            .iter()
            .zip(&pipeline.sinks)
            .filter_map(|(progress, sink)| Some(progress.as_ref()?.of(&sink.name)));
        Results {
            totals,
            deliveries: deliveries.collect(),
            links: self.links.iter().map(|link| lock(link).clone()).collect(),
        }
    }

    pub(super) fn end_session(&mut self, pipeline: &Pipeline, graph: &Graph) {
        self.earlier = self.look(pipeline, graph).totals;
        self.latest.iter_mut().for_each(|total| total.count = 0);
    }
}
