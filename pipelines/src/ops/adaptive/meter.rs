//! How an `exposure` stage tells the run what it has measured, for a camera's sensor.

use std::sync::{Arc, Mutex, PoisonError};

use planeflow::payload::{Column, List, ListWriter};
use planeflow::primitive::{Lowering, Picture, StageError};
use planeflow::routine::Routine;
use planeflow::{EngineKind, Graph, NodeId};

use crate::endpoint::Metering;

const PASS: &str = "meter";

/// The latest metering that nobody has taken.
#[derive(Clone, Default)]
pub(crate) struct Meter(Arc<Mutex<Option<Metering>>>);

impl Meter {
    /// That of the stage called `name` and its pass, if it has one.
    pub(crate) fn of<'g>(graph: &'g Graph, name: &str) -> Option<(&'g Self, NodeId)> {
        let pass = graph.find(&format!("{name}/{PASS}"))?;
        Some((graph.spec(pass)?.content_as::<List>()?.notes()?, pass))
    }

    pub(crate) fn take(&self) -> Option<Metering> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take()
    }
}

/// Adds the pass that reports each frame's `ratio`.
pub(super) fn report(ratio: &Picture, speed: f64, max_gain: f64, lowering: &mut Lowering) -> Result<(), StageError> {
    let meter = Meter::default();
    let list = List::new(PASS, [("ratio", Column::F32)], 1)?.with_notes(meter.clone());
    let routine = Routine::new(PASS).undivided().reporting().with_effort(EngineKind::Cpu, 10, 0).on_cpu(move |tile| {
        let ratio = tile.input(0).row::<f32>(0, 0)[0];
        let metering = Metering { timestamp: tile.stamp().timestamp, ratio: ratio.into(), speed, max_gain };
        *meter.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(metering);
        ListWriter::new(tile).push_cells(&[ratio]);
    });
    lowering.routine(routine, &[ratio], list.spec(&ratio.spec)).map(drop)
}
