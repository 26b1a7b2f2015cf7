use std::fmt;

use serde::{Deserialize, Serialize};

/// How one kernel divides its work. What is left out is the engine's choice, and none of it changes a byte.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Shape {
    /// CPU threads, or the threads of a GPU block: 1 to 512.
    pub threads: Option<u32>,
    /// The output pixels of a GPU block: a power of two from 16 to 1024 across, and 2 to 256 down, an even number.
    pub tile: Option<[u32; 2]>,
    /// Whether such a block computes its neighbours again, where it could share them.
    pub skips_shared_memory: bool,
}

impl Shape {
    pub(crate) fn is_valid(&self) -> bool {
        let is_tile = |[across, down]: [u32; 2]| {
            across.is_power_of_two() && (16..=1024).contains(&across) && down % 2 == 0 && (2..=256).contains(&down)
        };
        self.threads.is_none_or(|threads| (1..=512).contains(&threads)) && self.tile.is_none_or(is_tile)
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [
            self.threads.map(|threads| format!("{threads} thread(s)")),
            self.tile.map(|[across, down]| format!("{across}x{down} tiles")),
            self.skips_shared_memory.then(|| "no shared memory".into()),
        ];
        let text = parts.into_iter().flatten().collect::<Vec<_>>().join(", ");
        f.pad(if text.is_empty() { "the default shape" } else { &text })
    }
}
