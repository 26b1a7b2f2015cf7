use planeflow::primitive::{Channel, Lowering, Operation, Picture, StageError};
use planeflow::surface::Format;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::ops::{by_plane_size, white, wrong_format};

/// The entries of a [`Lut`].
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a list of whole numbers from 0 to 65535, or such a list for each channel")]
#[non_exhaustive]
pub enum LutTable {
    /// One table for all channels.
    Shared(Vec<u16>),
    /// One for each.
    PerChannel(Vec<Vec<u16>>),
}

/// Replaces each sample of an unsigned picture with its entry in a table. The format stays.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Lut {
    /// An entry for every level (256 for 8 bits), or such a list for each channel, in the order R, G, B, A or Y, U, V.
    #[schemars(extend("live" = true))]
    pub table: LutTable,
}

impl Lut {
    /// Looks samples up in `table`.
    pub fn new(table: LutTable) -> Self {
        Self { table }
    }
}

fn check(table: &[u16], white: u16) -> Result<(), StageError> {
    let levels = usize::from(white) + 1;
    let message = match table.iter().find(|&&entry| entry > white) {
        _ if table.len() != levels => format!("a table has {} entries", table.len()),
        Some(entry) => format!("a table has the entry {entry}"),
        None => return Ok(()),
    };
    Err(StageError::new(message, format!("give {levels} entries, each from 0 to {white}")).at("table"))
}

impl Operation for Lut {
    fn name(&self) -> &'static str {
        "lut"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let Picture { spec, channels, .. } = &inputs[0];
        let white = white(spec.format).ok_or_else(|| wrong_format(&inputs[0], "unsigned pictures", Format::Gray16))?;
        let mut apply = |channels: &[Channel], table: &[u16]| {
            check(table, white)?;
            lowering.table(channels, spec.format.element(), |level| table[usize::from(level.min(white))])
        };
        let results = match &self.table {
            LutTable::Shared(table) => by_plane_size(&inputs[0], |channels, _, _| apply(channels, table))?,
            LutTable::PerChannel(tables) if tables.len() == channels.len() => {
                let each = channels.iter().zip(tables).map(|(&channel, table)| Ok(apply(&[channel], table)?[0]));
                each.collect::<Result<_, StageError>>()?
            }
            LutTable::PerChannel(tables) => {
                let message =
                    format!("there are {} tables, but the picture has {} channel(s)", tables.len(), channels.len());
                return Err(StageError::new(message, "give one table, or one for each channel").at("table"));
            }
        };
        Ok(Picture::new(spec.spanning(spec.format), results))
    }
}
