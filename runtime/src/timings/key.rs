//! Names for what was measured, made from its content.

use std::fmt::{self, Write};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// A hash of all that a measurement depends on but the device. It includes the release, whose engines may differ.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Key(String);

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

struct Hasher(Sha256);

impl Write for Hasher {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.update(text);
        Ok(())
    }
}

impl Key {
    pub(crate) fn of(content: impl fmt::Debug) -> Self {
        let mut hasher = Hasher(Sha256::new_with_prefix(env!("CARGO_PKG_VERSION")));
        // The hasher takes whatever it is given.
        let _ = write!(hasher, "{content:?}");
        Self(hasher.0.finalize()[..12].iter().map(|byte| format!("{byte:02x}")).collect())
    }
}
