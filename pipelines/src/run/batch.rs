//! How a sink gathers a frame from each of its slots.

use std::time::Duration;

use planeflow::{Frame, NodeId};

use super::shared::Shared;
use crate::Error;

pub(super) enum Gathering {
    /// The next frame of each, waiting this long for those that are late.
    InOrder(Duration),
    /// The earliest frame, and those within `tolerance` of it. The rest are `held` for a later batch.
    ByTime { tolerance: Duration, held: Vec<Option<Frame>> },
}

/// `None` once the sink has ended, or the run is left.
pub(super) fn pull(shared: &Shared, node: NodeId) -> Result<Option<Frame>, Error> {
    let pulled = shared.patiently(|timeout| shared.session.pull(node, timeout));
    Ok(pulled.transpose()?.flatten())
}

impl Gathering {
    /// `None` once all have ended, or the run is left.
    pub(super) fn next(&mut self, shared: &Shared, nodes: &[NodeId]) -> Result<Option<Vec<Option<Frame>>>, Error> {
        match self {
            Self::InOrder(deadline) => {
                let pulled = shared.patiently(|timeout| shared.session.pull_batch(nodes, *deadline, timeout));
                Ok(pulled.transpose()?.flatten())
            }
            Self::ByTime { tolerance, held } => {
                held.resize(nodes.len(), None);
                for (slot, &node) in held.iter_mut().zip(nodes).filter(|(slot, _)| slot.is_none()) {
                    *slot = pull(shared, node)?;
                }
                let earliest = held.iter().flatten().map(|frame| frame.stamp().timestamp).min();
                let batch = |earliest: Duration| {
                    let is_due = |frame: &mut Frame| frame.stamp().timestamp - earliest <= *tolerance;
                    held.iter_mut().map(|slot| slot.take_if(is_due)).collect()
                };
                Ok(earliest.map(batch))
            }
        }
    }
}
