//! Zenoh's sessions, which listen and connect only where a file says.

use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};

use serde_json::json;
use zenoh::key_expr::KeyExpr;
use zenoh::{Config, Session, Wait};

use super::wire::MOST_BYTES;
use crate::lock::lock;
use crate::tables::Endpoints;
use crate::{Error, ErrorKind};

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Network {
    pub(crate) listen: Vec<String>,
    pub(crate) connect: Vec<String>,
    /// The authority's certificate, ours, and our key.
    files: [Option<PathBuf>; 3],
    is_insecure: bool,
}

fn is_loopback(address: &str) -> bool {
    let host = address.rsplit_once(':').map_or(address, |(host, _)| host);
    host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

/// Zenoh's messages end with the place in its own source.
pub(super) fn cause(error: &zenoh::Error) -> String {
    let text = error.to_string();
    let parts = text.split(" at /").enumerate().map(|(index, part)| match index {
        0 => part,
        _ => part
            .split_once(".rs:")
            .map_or("", |(_, rest)| rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.')),
    });
    parts.collect()
}

impl Network {
    /// Paths are relative to `folder`.
    pub(crate) fn new(
        [listen, connect]: [&Option<Endpoints>; 2],
        files: [&Option<PathBuf>; 3],
        is_insecure: bool,
        folder: &Path,
    ) -> Self {
        let placed = |endpoint: String| match endpoint.strip_prefix("unixsock-stream/") {
            Some(path) => format!("unixsock-stream/{}", folder.join(path).display()),
            None => endpoint,
        };
        let [listen, connect] = [listen, connect].map(|all| Endpoints::listed(all).into_iter().map(placed).collect());
        Self { listen, connect, files: files.map(|path| path.as_ref().map(|path| folder.join(path))), is_insecure }
    }

    fn check_endpoint(&self, endpoint: &str) -> Result<(), Error> {
        let refuse = |why: &str, help: &str| Err(Error::new(format!("{endpoint:?} {why}"), help));
        match endpoint.split_once('/') {
            // Zenoh's own options could turn the checks of certificates off.
            _ if endpoint.contains(['#', '?']) => refuse("has options", "remove them"),
            Some(("unixsock-stream", _)) => Ok(()),
            Some(("tcp", address)) if self.is_insecure || is_loopback(address) => Ok(()),
            Some(("tcp", _)) => refuse(
                "is beyond loopback, where anyone could read its frames and send others",
                "use \"tls/HOST:PORT\" with `ca_file`, `cert_file` and `key_file`, or set `insecure = true`",
            ),
            Some(("tls", _)) if self.files.iter().all(Option::is_some) => {
                let open = |path: &PathBuf| {
                    std::fs::File::open(path).map(drop).map_err(|error| Error::io("read", path, &error))
                };
                self.files.iter().flatten().try_for_each(open)
            }
            Some(("tls", _)) => refuse("needs certificates at both ends", "give `ca_file`, `cert_file` and `key_file`"),
            _ => {
                refuse("is no endpoint", "write \"tcp/127.0.0.1:7447\", \"tls/HOST:PORT\" or \"unixsock-stream/PATH\"")
            }
        }
    }

    fn config(&self) -> Result<Config, Error> {
        if self.listen.is_empty() && self.connect.is_empty() {
            let help = "give one end `listen = \"tcp/127.0.0.1:7447\"`, and the other the same as `connect`";
            return Err(Error::new("it has nowhere to find its other end", help));
        }
        for (key, endpoints) in [("listen", &self.listen), ("connect", &self.connect)] {
            endpoints
                .iter()
                .try_for_each(|endpoint| self.check_endpoint(endpoint))
                .map_err(|error| error.at_key(key))?;
        }
        let [authority, certificate, key] = &self.files;
        let tls = json!({
            "root_ca_certificate": authority, "enable_mtls": true,
            "listen_certificate": certificate, "listen_private_key": key,
            "connect_certificate": certificate, "connect_private_key": key,
        });
        let retry = json!({ "period_init_ms": 50, "period_max_ms": 1000, "period_increase_factor": 1.5 });
        let config = json!({
            "mode": "peer",
            "scouting": { "multicast": { "enabled": false }, "gossip": { "enabled": false } },
            "listen": { "endpoints": self.listen, "timeout_ms": 0, "exit_on_failure": true },
            "connect": { "endpoints": self.connect, "timeout_ms": -1, "exit_on_failure": false, "retry": retry },
            "open": { "return_conditions": { "connect_scouted": false, "declares": false } },
            "transport": { "link": { "rx": { "max_message_size": MOST_BYTES + (1 << 20) }, "tls": tls } },
        });
        Config::from_json5(&config.to_string())
            .map_err(|error| Error::new(format!("Zenoh refuses an endpoint: {}", cause(&error)), "correct it"))
    }

    /// Ends that name the same endpoints share one.
    pub(super) fn session(&self) -> Result<Arc<Session>, Error> {
        static OPEN: Mutex<Vec<(Network, Weak<Session>)>> = Mutex::new(Vec::new());
        let mut open = lock(&OPEN);
        open.retain(|(_, session)| session.strong_count() > 0);
        if let Some(session) = open.iter().filter(|(own, _)| own == self).find_map(|(_, session)| session.upgrade()) {
            return Ok(session);
        }
        let session = Arc::new(zenoh::open(self.config()?).wait().map_err(|error| {
            let help = "check that the address is this machine's and is free; ends that share it need the same keys";
            Error::new(format!("Zenoh cannot start: {}", cause(&error)), help)
                .with_kind(ErrorKind::Unavailable)
                .at_key("listen")
        })?);
        open.push((self.clone(), Arc::downgrade(&session)));
        Ok(session)
    }
}

/// `key` with `rest` after it.
pub(super) fn below(key: &str, rest: &str) -> Result<KeyExpr<'static>, Error> {
    let full = KeyExpr::try_from(format!("{key}/{rest}")).ok().filter(|_| !key.contains('*'));
    full.ok_or_else(|| Error::new(format!("{key:?} is no key"), "join plain names with `/`, as in `zenoh:robot/front`"))
}
