//! Scenario files: what goes wrong in a simulation.

use std::path::Path;
use std::time::Duration;

use planeflow::sim::{Cost, Fault, FaultKind};
use schemars::JsonSchema;
use serde::Deserialize;

use super::check_version;
use super::cost::{self, Named};
use crate::error::suggest;
use crate::table::Table;
use crate::text::read_text;
use crate::{Error, keys};

/// The newest format that this release reads. A file that states none is version 1.
const VERSION: u32 = 1;

#[derive(Deserialize, JsonSchema)]
struct TopKeys {
    version: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
struct FaultKeys {
    /// What happens.
    kind: String,
    /// A source, stage, sink or engine. By default, all that it can happen to.
    of: Option<String>,
    /// When it begins, in seconds. 0 by default.
    at_s: Option<f64>,
    /// How long it lasts, in seconds. By default to the end.
    for_s: Option<f64>,
}

#[derive(Deserialize, JsonSchema)]
struct Nothing {}

#[derive(Deserialize, JsonSchema)]
struct Jitter {
    /// The most that a frame is early or late, in milliseconds.
    ms: f64,
}

#[derive(Deserialize, JsonSchema)]
struct Burst {
    /// How many come at a time.
    frames: u32,
}

#[derive(Deserialize, JsonSchema)]
struct Shift {
    /// How late, in milliseconds.
    #[serde(default)]
    offset_ms: f64,
    /// How fast that grows, in parts per million.
    #[serde(default)]
    drift_ppm: f64,
}

#[derive(Deserialize, JsonSchema)]
struct Chance {
    /// The share of frames, from 0 to 1. All by default.
    rate: Option<f64>,
}

#[derive(Deserialize, JsonSchema)]
struct Factor {
    /// What the time, or for a throttle the speed, is multiplied by.
    factor: f64,
}

fn plain(own: &Table, kind: FaultKind) -> Result<FaultKind, Error> {
    own.parse().map(|Nothing {}| kind)
}

fn shift(own: &Table) -> Result<(f64, f64), Error> {
    match own.parse()? {
        Shift { offset_ms: 0.0, drift_ppm: 0.0 } => {
            Err(Error::new("this shifts nothing", "give `offset_ms` or `drift_ppm`"))
        }
        Shift { offset_ms, drift_ppm } => Ok((offset_ms / 1e3, drift_ppm / 1e6)),
    }
}

type ReadKind = fn(&Table) -> Result<FaultKind, Error>;

const KINDS: [(&str, ReadKind); 15] = [
    ("jitter", |own| keys::milliseconds("ms", own.parse::<Jitter>()?.ms).map(FaultKind::Jitter)),
    ("burst", |own| own.parse().map(|Burst { frames }| FaultKind::Burst(frames))),
    ("skew", |own| shift(own).map(|(offset, drift)| FaultKind::Skew { offset, drift })),
    ("clock", |own| shift(own).map(|(offset, drift)| FaultKind::Clock { offset, drift })),
    ("zero-stamps", |own| plain(own, FaultKind::ZeroStamps)),
    ("backward-stamps", |own| plain(own, FaultKind::BackwardStamps)),
    ("lose", |own| own.parse().map(|Chance { rate }| FaultKind::Lose(rate.unwrap_or(1.0)))),
    ("unplug", |own| plain(own, FaultKind::Unplug)),
    ("stall", |own| plain(own, FaultKind::Stall)),
    ("slow", |own| own.parse().map(|Factor { factor }| FaultKind::Slow(factor))),
    ("fail", |own| own.parse().map(|Chance { rate }| FaultKind::Fail(rate.unwrap_or(1.0)))),
    ("block", |own| plain(own, FaultKind::Block)),
    ("fail-allocation", |own| plain(own, FaultKind::FailAllocation)),
    ("lose-engine", |own| plain(own, FaultKind::LoseEngine)),
    ("throttle", |own| own.parse().map(|Factor { factor }| FaultKind::Throttle(factor))),
];

fn read_fault(table: &Table) -> Result<Named<Fault>, Error> {
    let (common, own) = table.split::<FaultKeys>();
    let FaultKeys { kind, of, at_s, for_s } = common.parse()?;
    let unknown = || Error::new(format!("unknown fault {kind:?}"), suggest(&kind, KINDS.map(|(name, _)| name)));
    let (_, read_kind) = KINDS.iter().find(|(name, _)| *name == kind).ok_or_else(|| unknown().at_key("kind"))?;
    let time = |key, seconds: f64| {
        let refuse = |_| Error::new(format!("`{key}` cannot be {seconds}"), "give seconds, from 0").at_key(key);
        Duration::try_from_secs_f64(seconds).map_err(refuse)
    };
    let start = time("at_s", at_s.unwrap_or(0.0))?;
    let length = for_s.map_or(Ok(Duration::MAX), |seconds| time("for_s", seconds))?;
    let mut fault = Fault::new(read_kind(&own)?).during(start..start.saturating_add(length));
    fault.check_amount()?;
    fault.of.clone_from(&of);
    Ok(Named { of, places: table.places(), value: fault })
}

/// A file of `[[fault]]` and `[[cost]]` tables.
#[derive(Clone, Default)]
pub struct Scenario {
    pub(crate) faults: Vec<Named<Fault>>,
    pub(crate) costs: Vec<Named<Cost>>,
}

impl Scenario {
    /// Reads the file at `path`, which must not be empty: a test of it would pass for nothing.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let scenario = Self::parse(&read_text(path.as_ref())?, path.as_ref())?;
        if scenario.faults.is_empty() && scenario.costs.is_empty() {
            let message = format!("nothing happens in the scenario {:?}", path.as_ref());
            return Err(Error::new(message, "add a `[[fault]]` or a `[[cost]]` table"));
        }
        Ok(scenario)
    }

    /// Reads `text`, which errors take for the file at `path`.
    pub fn parse(text: &str, path: &Path) -> Result<Self, Error> {
        let mut document = Table::of_document(path, text)?;
        let version = document.split::<TopKeys>().0.parse::<TopKeys>()?.version;
        check_version(version, VERSION).map_err(|error| document.places().blame(error))?;
        let [faults, costs] = ["fault", "cost"].map(|key| document.take_tables(key));
        document.parse::<TopKeys>()?;
        let fault = |table: &Table| read_fault(table).map_err(|error| table.places().blame(error));
        Ok(Self { faults: faults?.iter().map(fault).collect::<Result<_, _>>()?, costs: cost::read_all(&costs?)? })
    }
}
