//! Opening the endpoints that the program has registered.

use super::Declared;
use super::address::Address;
use crate::Error;
use crate::endpoint::{self, Request, Sink, Source};

pub(super) fn open_source(address: &Address, declared: &Declared) -> Result<Box<dyn Source>, Error> {
    let Declared { name, format, size, fps, .. } = declared;
    let request = Request { address: "", name, format: *format, size: *size, fps: *fps };
    let mut source = endpoint::open_source(address.reveal(), request)?;
    let layout = &source.describe().layout;
    declared.check_size(layout.size(), format_args!("{address}"))?;
    if let Some(format) = format.filter(|&format| format != layout.format()) {
        let message = format!("{address} gives {}, but `format` says {format}", layout.format());
        return Err(Error::new(message, "remove `format`, and add a `convert` stage").at_key("format"));
    } else if source.describe().rate.contains(&0) {
        return Err(Error::new(format!("{address} says that its rate is zero"), "give frames and seconds above 0"));
    }
    for (name, &value) in &declared.camera.controls {
        source.control(name, value).map_err(|error| error.at_key("controls"))?;
    }
    Ok(source)
}

pub(super) fn open_sink(address: &Address, name: &str) -> Result<Box<dyn Sink>, Error> {
    endpoint::open_sink(address.reveal(), Request { name, ..Request::default() })
}
