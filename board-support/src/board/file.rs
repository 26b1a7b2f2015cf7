//! A board's profile as TOML.

use std::io::Read;
use std::path::{Path, PathBuf};

use planeflow::cuda::Chip;
use planeflow::error::{Explain, Explanation, display_explanation, explanation};
use planeflow::pva::Machine;
use serde::Deserialize;

use super::Board;
use super::power_mode::PowerMode;

const VERSION: u32 = 1;
/// A hundred times a profile's length.
const MOST_BYTES: u64 = 64 << 10;

/// Why there is no board.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum BoardError {
    Unknown { name: String },
    Unreadable { path: PathBuf, source: std::io::Error },
    Invalid { path: PathBuf, fault: String },
    OtherCache { board: String, device: String },
    UnknownMode { board: String, name: String, modes: Vec<String> },
}

impl Explain for BoardError {
    fn explain(&self) -> Explanation {
        match self {
            Self::Unknown { name } => {
                explanation!(Invalid, "no board is called {name:?}").with_help(choice_of_boards())
            }
            Self::Unreadable { path, source } => {
                explanation!(Io, "cannot read {path:?}: {source}").with_help(choice_of_boards())
            }
            Self::Invalid { path, fault } => explanation!(Invalid, "{path:?} is not a valid board profile: {fault}"),
            Self::OtherCache { board, device } => explanation!(
                Invalid,
                "the timing cache was measured on {device}, which is not {board}",
                "measure it on that board"
            ),
            Self::UnknownMode { board, name, modes } => {
                explanation!(Invalid, "{board} has no power mode called {name:?}").with_help(choice_of(modes))
            }
        }
    }
}

display_explanation!(BoardError);

fn choice_of(modes: &[String]) -> String {
    match modes {
        [] => "its profile lists none, so name no mode, or add `[[mode]]` tables to the profile".into(),
        _ => format!("use one of {}", modes.join(", ")),
    }
}

fn choice_of_boards() -> String {
    let names: Vec<&str> = Board::all().iter().map(Board::name).collect();
    format!("name a profile's file, or one of {}", names.join(", "))
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Gpu {
    architecture: u32,
    pub(crate) multiprocessors: u32,
    pub(crate) mhz: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Cpu {
    pub(crate) cores: u32,
    pub(crate) mhz: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Pva {
    pub(crate) generation: u32,
    pub(crate) count: usize,
    pub(crate) vpu_mhz: f64,
    pub(crate) axi_mhz: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Power {
    pub(crate) rails: Vec<String>,
    pub(crate) totals: Vec<Vec<String>>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Keys {
    version: Option<u32>,
    pub(crate) name: String,
    pub(crate) soc: Option<String>,
    #[serde(default)]
    pub(crate) modules: Vec<String>,
    pub(crate) memory_gib: Option<f64>,
    pub(crate) memory_gb_s: Option<f64>,
    pub(crate) raw10_shift: Option<u32>,
    pub(crate) gpu: Gpu,
    pub(crate) cpu: Option<Cpu>,
    pub(crate) pva: Option<Pva>,
    #[serde(default)]
    pub(crate) power: Power,
    #[serde(default)]
    pub(crate) unconfirmed: Vec<String>,
    #[serde(default, rename = "mode")]
    pub(crate) modes: Vec<PowerMode>,
}

impl Keys {
    fn check_ranges(&self) -> Result<(), String> {
        let ranges = [
            ("memory_gib", self.memory_gib, 0.1..=1e5),
            ("memory_gb_s", self.memory_gb_s, 0.1..=1e5),
            ("raw10_shift", self.raw10_shift.map(f64::from), 0.0..=6.0),
            ("gpu.multiprocessors", Some(self.gpu.multiprocessors.into()), 1.0..=1024.0),
            ("gpu.mhz", self.gpu.mhz, 1.0..=1e4),
            ("cpu.cores", self.cpu.map(|cpu| cpu.cores.into()), 1.0..=1024.0),
            ("cpu.mhz", self.cpu.and_then(|cpu| cpu.mhz), 1.0..=1e4),
            ("pva.generation", self.pva.map(|pva| pva.generation.into()), 1.0..=3.0),
            ("pva.count", self.pva.map(|pva| pva.count as f64), 1.0..=2.0),
            ("pva.vpu_mhz", self.pva.map(|pva| pva.vpu_mhz), 1.0..=1e4),
            ("pva.axi_mhz", self.pva.map(|pva| pva.axi_mhz), 1.0..=1e4),
        ];
        ranges.into_iter().try_for_each(|(key, value, range)| match value.filter(|value| !range.contains(value)) {
            Some(value) => Err(format!("`{key}` is {value}; use {} to {}", range.start(), range.end())),
            None => Ok(()),
        })
    }

    fn check_names(&self) -> Result<(), String> {
        let Power { rails, totals } = &self.power;
        let mut names = [&self.name]
            .into_iter()
            .chain(&self.soc)
            .chain(rails)
            .chain(&self.unconfirmed)
            .chain(self.modes.iter().map(|mode| &mode.name));
        let repeats = |total: &Vec<String>| (0..total.len()).any(|at| total[..at].contains(&total[at]));
        if let Some(name) = names.find(|name| name.is_empty() || name.contains(char::is_control)) {
            Err(format!("{name:?} cannot be a name; use one line of text"))
        } else if let Some(rail) = totals.iter().flatten().find(|rail| !rails.contains(rail)) {
            Err(format!("`power.totals` has {rail:?}, which `power.rails` lacks; add it there, or correct it"))
        } else if totals.iter().any(|total| total.is_empty() || repeats(total)) {
            Err("a list in `power.totals` is empty or repeats a rail; name each rail of the sum once".into())
        } else {
            Ok(())
        }
    }

    fn check_modes(&self) -> Result<(), String> {
        self.modes.iter().enumerate().try_for_each(|(index, mode)| {
            let checked = if index == 0 && !mode.is_only_a_name() {
                Err("the board's own figures are those of its first mode; give that mode only a name".into())
            } else if self.modes[..index].iter().any(|earlier| earlier.is_called(&mode.name)) {
                Err("an earlier mode has that name, but for case or `MODE_`; rename one".into())
            } else {
                self.board_in_mode(index).map(drop)
            };
            checked.map_err(|fault| format!("mode {:?}: {fault}", mode.name))
        })
    }

    fn into_board(self) -> Result<Board, String> {
        let board = self.board_in_mode(0)?;
        self.check_modes().map(|()| board)
    }

    /// Mode 0 is the profile's own figures, even if it lists no modes.
    pub(crate) fn board_in_mode(&self, mode: usize) -> Result<Board, String> {
        let keys = if mode == 0 { self.clone() } else { self.modes[mode].applied_to(self)? };
        keys.check_ranges()?;
        keys.check_names()?;
        let Gpu { architecture, multiprocessors, .. } = keys.gpu;
        let gpu = Chip::new(architecture, multiprocessors).ok_or_else(|| {
            format!("`gpu.architecture` is {architecture}, which is not known; write compute capability 8.7 as 87")
        })?;
        let pva = keys.pva.map(|pva| Machine::new(pva.generation, pva.count, pva.vpu_mhz, pva.axi_mhz));
        Ok(Board { gpu, pva: pva.transpose().map_err(|error| error.to_string())?, keys, profile: self.clone(), mode })
    }
}

pub(crate) fn built_in() -> Vec<Board> {
    #[derive(Deserialize)]
    struct Boards {
        board: Vec<Keys>,
    }
    let boards: Boards = toml::from_str(include_str!("boards.toml")).expect("the built-in profiles are valid");
    boards.board.into_iter().map(|keys| keys.into_board().expect("the built-in profiles are valid")).collect()
}

fn parse(text: &str) -> Result<Board, String> {
    /// Read first, since a later version may have other keys.
    #[derive(Deserialize)]
    struct Header {
        version: Option<u32>,
    }
    let located = |error: toml::de::Error| {
        let line = |at: usize| 1 + text.bytes().take(at).filter(|&byte| byte == b'\n').count();
        let place = error.span().filter(|span| span.end > 0).map(|span| format!("line {}: ", line(span.start)));
        format!("{}{}; docs/boards.md lists the keys", place.unwrap_or_default(), error.message())
    };
    match toml::from_str::<Header>(text).map_err(located)?.version {
        Some(VERSION) => toml::from_str::<Keys>(text).map_err(located)?.into_board(),
        Some(other) => {
            Err(format!("it is of version {other}, and this release reads {VERSION}; use a release that reads it"))
        }
        None => Err(format!("it has no version; start it with `version = {VERSION}`")),
    }
}

pub(crate) fn load(path: &Path) -> Result<Board, BoardError> {
    let text = std::fs::File::open(path).and_then(|file| std::io::read_to_string(file.take(MOST_BYTES + 1)));
    let text = text.map_err(|source| BoardError::Unreadable { path: path.into(), source })?;
    let board = match text.len() as u64 > MOST_BYTES {
        true => Err(format!("it is longer than {MOST_BYTES} bytes; check that it is the right file")),
        false => parse(&text),
    };
    board.map_err(|fault| BoardError::Invalid { path: path.into(), fault })
}
