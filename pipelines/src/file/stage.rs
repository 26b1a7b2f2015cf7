//! The `[[stage]]` table.

use planeflow::primitive::{Lowering, Operation, Picture, StageError};
use planeflow::{EngineKind, StageOptions};

use super::Entry;
use super::stand_ins::StandIn;
use crate::Error;
use crate::error::suggest;
use crate::ops::{Files, catalog, find};
use crate::table::Table;
use crate::tables::StageKeys;

pub(crate) struct Stage {
    pub(super) op: &'static str,
    pub(super) operation: Box<dyn Operation>,
    pub(super) engine: Option<EngineKind>,
    /// Its gate goes by name, in its entry.
    pub(super) options: StageOptions,
    /// All of its table.
    pub(super) keys: toml::Table,
    /// Empty unless it is live.
    pub(super) live_keys: Vec<String>,
    /// Whether workers share its frames.
    pub(super) is_shared: bool,
}

/// In the place of an operation whose entry has a fault.
struct Unbuilt;

impl Operation for Unbuilt {
    fn name(&self) -> &'static str {
        "unbuilt"
    }

    fn lower(&self, _: &[Picture], _: &mut Lowering) -> Result<Picture, StageError> {
        Err(StageError::new("it could not be built here", "run it on its own host"))
    }
}

pub(super) fn read(table: &Table, files: &mut Files) -> Result<Entry<Stage>, Error> {
    let theirs = table.string("op").and_then(find).map(|entry| (entry.schema)()).unwrap_or_default();
    let (common, own) = table.split_leaving::<StageKeys>(&theirs);
    let StageKeys { op, name, input, inputs, engine, every, when, absent, live, host } = common.parse()?;
    let unknown =
        || Error::new(format!("unknown stage {op:?}"), suggest(&op, catalog().map(|entry| entry.name))).at_key("op");
    let entry = find(&op).ok_or_else(unknown)?;
    let live_keys = if live { entry.live_keys() } else { Vec::new() };
    if input.is_some() && inputs.is_some() {
        return Err(Error::new("both `input` and `inputs` are given", "keep one of them").at_key("input"));
    } else if live && live_keys.is_empty() {
        let help = "remove `live`; its keys can still be changed, with a new kernel each time";
        return Err(Error::new(format!("no key of `{op}` can be live"), help).at_key("live"));
    }
    let mut options = StageOptions::default();
    options.every = every;
    options.absent = absent.map(Into::into);
    options.is_live = live;
    let built = (entry.build)(&own, files);
    let fault = built.as_ref().err().map(|error| table.places().blame(error.clone()));
    let operation = built.unwrap_or_else(|_| Box::new(Unbuilt));
    // What is wrong with a key is better told by its operation.
    let keys = table.values().map_err(|error| fault.clone().unwrap_or(error))?;
    let stage = Stage { op: entry.name, keys, operation, engine, options, live_keys, is_shared: false };
    let mut entry = Entry::new(table, name, entry.name, inputs.or(input.map(|input| vec![input])), stage);
    entry.when = when;
    entry.host = host;
    entry.fault = fault;
    let stand_in = own.string("otherwise").filter(|_| op == "detect");
    entry.stand_in = stand_in.map(|name| StandIn { name: name.into(), is_needed: own.string("model").is_none() });
    Ok(entry)
}
