//! Picture files: one, a folder of them, or numbered ones.

mod dng;
mod encode;
mod folder;
mod ifd;
mod jpeg;
mod page;
mod pnm;
mod read;
mod tiff;
mod write;

pub(super) use encode::check_format;
pub(crate) use encode::{encode, quick_jpeg};
pub(super) use page::Page;
pub(super) use read::open;
pub(super) use write::{claim, create};
