//! The `[[cost]]` table, of pipeline files and scenarios.

use planeflow::sim::{Cost, Platform};
use planeflow_board::Board;

use crate::error::suggest;
use crate::table::{Places, Table};
use crate::tables::CostKeys;
use crate::{Error, keys};

/// A table that names a part of a pipeline, which is looked for only when that is simulated.
#[derive(Clone)]
pub(crate) struct Named<T> {
    pub(crate) of: Option<String>,
    pub(crate) places: Places,
    pub(crate) value: T,
}

fn reference(board: &str, mode: Option<&str>) -> Result<Platform, Error> {
    let unknown =
        || Error::new(format!("no board is called {board:?}"), suggest(board, Board::all().iter().map(Board::name)));
    let board = Board::named(board).ok_or_else(|| unknown().at_key("board"))?;
    let in_mode = mode.map(|mode| board.in_mode(mode)).transpose();
    Ok(in_mode.map_err(|error| Error::from(error).at_key("mode"))?.as_ref().unwrap_or(board).platform())
}

fn read(table: &Table) -> Result<Named<Cost>, Error> {
    let CostKeys { of, ms, on, board, mode } = table.parse()?;
    let cost = Cost::new(&of, keys::milliseconds("ms", ms)?, on);
    let value = match (board, mode) {
        (Some(board), mode) => cost.taken_on(reference(&board, mode.as_deref())?),
        (None, Some(_)) => return Err(Error::new("`mode` is of no board", "give `board` too").at_key("mode")),
        (None, None) => cost,
    };
    Ok(Named { of: Some(of), places: table.places(), value })
}

pub(super) fn read_all(tables: &[Table]) -> Result<Vec<Named<Cost>>, Error> {
    tables.iter().map(|table| read(table).map_err(|error| table.places().blame(error))).collect()
}
