//! Whether sources that meet are paired by time or by order.

use std::time::Duration;

use planeflow::{Graph, NodeId};

use super::{Pipeline, Source};
use crate::Error;
use crate::io::{Clock, Description, Uri};
use crate::tables::PairBy;

/// The sets of sources that meet in a stage, by their places in the file.
pub(super) fn flows(graph: &Graph) -> Vec<Vec<usize>> {
    let sources: Vec<NodeId> = graph.sources().collect();
    let mut flows: Vec<Vec<usize>> = Vec::new();
    for upstream in graph.sinks().map(|sink| graph.sources_of(sink)) {
        let mut joined: Vec<usize> = (0..sources.len()).filter(|&place| upstream.contains(&sources[place])).collect();
        let met: Vec<_> =
            flows.extract_if(.., |flow| flow.iter().any(|place| joined.contains(place))).flatten().collect();
        joined.extend(met);
        joined.sort_unstable();
        joined.dedup();
        flows.push(joined);
    }
    flows
}

impl Source {
    /// What its frames' times count from, if they have any. A rate gives times to frames that have none.
    pub(crate) fn clock(&self, picture: &Description) -> Option<Clock> {
        picture.clock.or(self.is_live(picture).then_some(Clock::Monotonic))
    }

    fn period(&self, picture: &Description) -> Duration {
        // Frames that have their own times keep them, whatever `fps` says.
        let [frames, seconds] =
            picture.rate_at(self.declared.fps.filter(|_| picture.clock.is_none() || picture.is_live));
        Duration::from_secs(seconds.into()) / frames.max(1)
    }

    /// The recording and the part of its run that it replays. Those of one part were recorded in pairs.
    fn replayed(&self, picture: &Description) -> Option<(std::path::PathBuf, usize)> {
        let Uri::Bag(path, _) = &self.uri else { return None };
        path.canonicalize().ok().zip(picture.recorded_flow)
    }
}

impl Pipeline {
    /// How far apart the timestamps of these sources' partners may be, or `None` to pair them by order.
    pub(crate) fn tolerance(&self, places: &[usize], pictures: &[Description]) -> Result<Option<Duration>, Error> {
        let sources: Vec<(&Source, &Description)> =
            places.iter().map(|&at| (&self.sources[at].value, &pictures[at])).collect();
        let stated = sources.iter().filter_map(|(source, _)| source.tolerance).min();
        let asks_time = stated.is_some() || sources.iter().any(|(source, _)| source.pair_by == Some(PairBy::Time));
        if let Some(&at) = places.iter().find(|&&at| self.sources[at].value.pair_by == Some(PairBy::Order)) {
            let message = "it asks for pairs by order, and it or a source that it meets asks for pairs by time";
            let conflict =
                Error::new(message, "keep either `pair_by = \"order\"`, or `sync_tolerance_ms` and \"time\"");
            return if asks_time { Err(self.sources[at].blame(conflict.at_key("pair_by"))) } else { Ok(None) };
        }
        let clocks = sources.iter().map(|(source, picture)| source.clock(picture));
        let clocks: Vec<_> = clocks.filter(|&clock| clock != Some(Clock::Borrowed)).collect();
        let replayed: Vec<_> = sources.iter().map(|(source, picture)| source.replayed(picture)).collect();
        let by_time = asks_time || places.len() > 1 && are_one(&clocks) && !are_one(&replayed);
        // Half of the shortest period leaves each frame at most one partner.
        let half_period = sources.iter().map(|(source, picture)| source.period(picture) / 2).min();
        Ok(stated.or(half_period).filter(|_| by_time))
    }
}

/// Whether all are there, and are equal.
fn are_one<T: PartialEq>(all: &[Option<T>]) -> bool {
    all.iter().all(|each| each.is_some() && *each == all[0])
}
