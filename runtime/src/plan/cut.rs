//! Why a group ends where it does.

use std::fmt;

use crate::EngineKind;

/// Why a group's result is stored, and not computed where it is read.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Cut {
    Sink,
    FusionOff,
    FanOut { readers: usize },
    OtherEngine(EngineKind),
    Recomputed { times: usize },
    Halo { pixels: usize },
    TooLarge,
    Unfit(EngineKind),
    Measured,
    Routine,
    ReadWhole,
    Kept,
    Recalled,
    OtherRate,
    Live,
    Slot,
    First,
    MeansNeeded,
    MeansApart,
}

impl fmt::Display for Cut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sink => write!(f, "a sink takes it"),
            Self::FusionOff => write!(f, "fusion is off"),
            Self::FanOut { readers } => write!(f, "it has {readers} readers, and each would compute it again"),
            Self::OtherEngine(engine) => write!(f, "the next stage runs on the {engine}"),
            Self::Recomputed { times } => {
                write!(f, "the next stage would compute its inputs up to {times} times a pixel")
            }
            Self::Halo { pixels } => {
                write!(f, "with the next stage, each tile would recompute a margin of {pixels} pixels")
            }
            Self::Unfit(engine) => {
                write!(f, "fused, the stages would not fit the {}'s memory or channels", engine.title())
            }
            Self::Measured => write!(f, "that was measured to be faster than fusing it"),
            Self::Routine => write!(f, "it is a routine, which fuses with nothing"),
            Self::ReadWhole => write!(f, "the next pass reads it as a whole"),
            Self::Kept => write!(f, "it is kept for the next frame"),
            Self::Recalled => write!(f, "it stands for what the frame before kept"),
            Self::OtherRate => write!(f, "the next stage joins it to frames of another rate"),
            Self::Live => write!(f, "fused, a change of a live key would compute a large warp's map again"),
            Self::Slot => write!(f, "it is written straight into its slot of a batch"),
            Self::First => write!(f, "it stands in for the past in the first frame"),
            Self::MeansNeeded => write!(f, "it gives means, and the next stage waits for some"),
            Self::MeansApart => write!(f, "its means are of other pixels or frames than the next stage computes"),
            Self::TooLarge => write!(f, "with the next stage, the kernel would have too many steps or inputs"),
        }
    }
}
