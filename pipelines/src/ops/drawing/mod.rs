//! Drawing lists on a picture. The CPU makes shapes of a list, and the picture's engine paints those.

mod font;
mod items;
mod overlay;
mod paint;
mod pen;
mod redact;
mod shape;
mod trails;

pub use overlay::Overlay;
pub use redact::{Redact, Redaction};

use super::catalog::{Entry, plain};

pub(super) const CATALOG: &[Entry] = &[plain::<Overlay>("overlay"), plain::<Redact>("redact")];
