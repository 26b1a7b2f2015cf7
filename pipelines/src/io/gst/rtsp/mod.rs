//! A sink that serves its frames over RTSP. They are encoded only while somebody watches.

mod server;

use std::net::SocketAddr;
use std::sync::{Arc, Mutex, PoisonError};

use percent_encoding::percent_decode_str;
use planeflow::FrameSpec;
use server::{Login, Server};

use super::objects::Object;
use super::packer::{Packer, h264};
use super::{END, Running};
use crate::Error;
use crate::io::address::Address;
use crate::io::{Expected, Media, Outgoing, Staged, Writer};

const USUAL_PORT: u16 = 8554;

struct Stream {
    media: Media,
    packer: Packer,
    /// The `appsrc` of the latest viewers.
    source: Arc<Mutex<Option<Object>>>,
    path: String,
    server: Arc<Server>,
}

fn parse(address: &Address) -> Result<(SocketAddr, Option<Login>, String), Error> {
    let refuse = |why: &str, help: &str| Error::new(format!("cannot serve {address}: {why}"), help);
    let malformed = || refuse("it is no address to listen at", "write it as in rtsp://127.0.0.1:8554/door");
    let rest = address.reveal().strip_prefix("rtsp://").ok_or_else(malformed)?;
    let (login, rest) = rest.rsplit_once('@').map_or((None, rest), |(login, rest)| (login.split_once(':'), rest));
    let (host, path) = rest
        .split_once('/')
        .filter(|(_, path)| !path.is_empty() && !path.contains(['?', '#', ' ']))
        .ok_or_else(malformed)?;
    let host = host.replace("localhost", "127.0.0.1");
    let place: SocketAddr =
        host.parse().or_else(|_| format!("{host}:{USUAL_PORT}").parse()).map_err(|_| malformed())?;
    let login = login.filter(|(_, password)| !password.is_empty());
    if place.port() == 0 {
        return Err(malformed());
    } else if login.is_none() && (!place.ip().is_loopback() || address.reveal().contains('@')) {
        return Err(refuse(
            "anyone on the network could watch",
            "give a login, as in rtsp://viewer:${PASSWORD}@0.0.0.0:8554/door",
        ));
    }
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    Ok((place, login.map(|(user, password)| [user, password].map(decoded)), format!("/{}", path.trim_end_matches('/'))))
}

pub(in crate::io) fn serve(address: &Address, expected: &Expected) -> Result<Box<dyn Writer>, Error> {
    let (place, login, path) = parse(address)?;
    let media = Media::Rtsp(address.clone());
    let packer = Packer::new(&media, expected)?;
    let start = "appsrc name=planeflow-end format=time is-live=true do-timestamp=true";
    let launch = format!("{start} ! {} ! rtph264pay name=pay0 pt=96 config-interval=-1", h264(expected, true));
    // A missing plugin would otherwise show only to the first viewer.
    Running::parse(&media, &launch)?;
    let server = Server::at(place, login)?;
    let source = Arc::new(Mutex::new(None));
    let latest = source.clone();
    let caps = packer.caps.clone();
    server.mount(&path, &launch, move |bin| {
        *latest.lock().unwrap_or_else(PoisonError::into_inner) =
            bin.child(END).inspect(|source| source.set(c"caps", &caps));
    })?;
    Ok(Box::new(Stream { media, packer, source, path, server }))
}

impl Writer for Stream {
    fn accepts(&self, spec: &FrameSpec) -> Result<(), Error> {
        self.packer.accepts(&self.media, spec)
    }

    /// A viewer who is behind loses frames, and holds nothing back.
    fn write(&mut self, frame: Outgoing) -> Result<(), Error> {
        let mut source = self.source.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(watched) = source.as_ref().filter(|source| !self.packer.has_filled(source))
            && !watched.push(self.packer.parcel(frame.surface)?, None)
        {
            *source = None;
        }
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<Staged, Error> {
        Ok(Staged::done())
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.server.unmount(&self.path);
    }
}
