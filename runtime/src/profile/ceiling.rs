//! How fast a lane moves bytes when it does nothing else.

use std::time::Duration;

use super::TimeEvaluator;
use super::evaluator::flat_copy;
use crate::memory::MemoryKind::{Device, Host, Pinned};
use crate::plan::Lane;
use crate::{Engine, EngineKind, SessionError};

/// Enough that a transfer's fixed cost is lost in it.
const LEAST_BYTES: usize = 32 << 20;
const MOST_BYTES: usize = 256 << 20;

/// The bytes a second of the fastest of a few plain copies that exceed the cache, counted as a step's are.
pub(crate) fn ceiling(engine: &Engine, lane: Lane) -> Result<Option<f64>, SessionError> {
    let past_cache = (2 * engine.cache_bytes()).clamp(LEAST_BYTES, MOST_BYTES).next_multiple_of(1 << 20);
    let (memories, bytes, sides) = match lane {
        // The model's speed on the host says nothing of a PVA's.
        Lane::Compute(EngineKind::Pva | EngineKind::Other(_)) => return Ok(None),
        Lane::Compute(EngineKind::Cpu) | Lane::Ingest => ([Host; 2], past_cache, 2),
        Lane::Compute(EngineKind::Gpu) => ([Device; 2], past_cache, 2),
        Lane::Upload => ([Pinned, Device], LEAST_BYTES, 1),
        Lane::Download => ([Device, Pinned], LEAST_BYTES, 1),
    };
    let stream = engine.stream()?;
    let copy = flat_copy(&stream, memories, bytes)?;
    let evaluator = TimeEvaluator { number: 1, repeat: 5, min_repeat: Duration::from_millis(2), ..Default::default() };
    let laps = evaluator.evaluate(&stream, || stream.submit([copy.clone()]).map(drop).map_err(SessionError::from))?;
    Ok(laps.iter().map(|lap| (sides * bytes) as f64 / lap.seconds_per_call()).reduce(f64::max))
}
