//! The hardware that `sim`'s arguments name, and the costs that were measured on it.

use planeflow::error::{Explain, Explanation};
use planeflow::plan::GpuMemory;
use planeflow::sim::{Measured, Platform};
use planeflow::tune::{Mismatch, TimingCache};
use planeflow_board::{Board, BoardError};

use super::Arguments;
use crate::yardstick::{self, Timed};
use crate::{Diagnostic, self_test};

const ALL: &str = "all";

pub(super) struct Hardware {
    pub(super) platform: Platform,
    pub(super) measured: Option<Measured>,
}

/// What was measured on a board: a timing cache, or a self-test's yardstick.
#[derive(Clone)]
struct Measurements {
    cache: TimingCache,
    jobs: Vec<Timed>,
}

/// Only a file that the user names is read, so that a board's report is the same on every machine.
fn named_cache(Arguments { pipeline, .. }: &Arguments) -> Result<Option<Measurements>, Diagnostic> {
    let Some(path) = pipeline.cache.cache.as_ref().filter(|_| !pipeline.no_cache) else { return Ok(None) };
    if let Some((device, jobs)) = self_test::read_yardstick(path)? {
        return Ok(Some(Measurements { cache: TimingCache::new(device), jobs }));
    }
    let missing = || {
        Diagnostic::new(
            format!("there is no timing cache {path:?}"),
            "make it with `planeflow tune --costs` on the board",
        )
    };
    TimingCache::load(path)?.map(|cache| Some(Measurements { cache, jobs: Vec::new() })).ok_or_else(missing)
}

impl Hardware {
    fn of(board: &Board, measurements: Option<Measurements>, mismatch: Mismatch) -> Result<Self, Diagnostic> {
        let platform = board.platform();
        let Some(Measurements { cache, jobs }) = measurements else { return Ok(Self { platform, measured: None }) };
        let refuse = |error: BoardError| {
            let Explanation { message, help, .. } = error.explain();
            Diagnostic::new(message, format!("{}, or pass --ignore-mismatch", help.unwrap_or_default()))
        };
        let measured = board.measured(cache, mismatch).map_err(refuse)?;
        Ok(Self { platform, measured: Some(measured.with_jobs(&yardstick::plans(&jobs)?)) })
    }

    fn host(arguments: &Arguments) -> Result<Self, Diagnostic> {
        let missing =
            || Diagnostic::new("this machine has no timing cache", "make it with `planeflow tune FILE --costs`");
        let cache = arguments.pipeline.cache.load(None)?.ok_or_else(missing)?;
        let memory = if arguments.pipeline.mapped { GpuMemory::Shared } else { GpuMemory::Separate };
        let platform = Platform::this_host(cache.device().gpu.as_ref().map(|_| memory));
        Ok(Self { measured: Some(Measured::new(cache, platform.clone())), platform })
    }

    /// Of `--board` or `--host`.
    pub(super) fn named(arguments: &Arguments) -> Result<Self, Diagnostic> {
        let Some(board) = &arguments.pipeline.board else { return Self::host(arguments) };
        let in_mode = arguments.mode.as_ref().map(|mode| board.in_mode(mode)).transpose()?;
        Self::of(in_mode.as_ref().unwrap_or(board), named_cache(arguments)?, arguments.pipeline.cache.mismatch())
    }

    /// Of `--boards`. A cache serves the one that it was measured on.
    pub(super) fn listed(arguments: &Arguments) -> Result<Vec<Self>, Diagnostic> {
        let find = |name: &String| {
            if name == ALL { Ok(Board::all().into()) } else { Board::find(name).map(|board| vec![board]) }
        };
        let boards = arguments.boards.iter().map(find).collect::<Result<Vec<_>, _>>()?.concat();
        let in_modes = |board: &Board| match arguments.mode.as_deref() {
            Some(ALL) if board.mode().is_some() => board.modes().iter().flat_map(|mode| board.in_mode(mode)).collect(),
            Some(ALL) | None => vec![board.clone()],
            Some(mode) => board.in_mode(mode).into_iter().collect(),
        };
        let (all, cache) = (boards.iter().flat_map(in_modes).collect::<Vec<_>>(), named_cache(arguments)?);
        if let Some(mode) = arguments.mode.as_ref().filter(|_| all.is_empty()) {
            boards[0].in_mode(mode)?;
        }
        let own = |board: &Board| cache.clone().filter(|own| own.cache.device().board.as_deref() == Some(board.name()));
        if cache.is_some() && all.iter().all(|board| own(board).is_none()) {
            log::warn!("the timing cache is of none of these boards, and is not used");
        }
        all.iter().map(|board| Self::of(board, own(board), Mismatch::Refuse)).collect()
    }
}
