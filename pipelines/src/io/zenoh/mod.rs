//! Frames between processes, on Zenoh.
//!
//! A receiver keeps telling `KEY/@up` how it stands, and a sender pushes to `KEY/@down/RECEIVER`. Frames are numbered by
//! tickets, and are kept until they are confirmed. So a broken connection, a receiver that comes back and a dead worker
//! all have one cure: what was not confirmed is sent again, and the receiver puts it in order.

mod announcement;
mod body;
mod dispatch;
mod inbox;
mod network;
mod outbox;
mod peer;
mod relay;
mod sink;
mod slot;
mod source;
mod wire;

use std::time::Duration;

pub(crate) use network::Network;
pub(crate) use relay::Role;
pub(super) use sink::open as open_sink;
pub(super) use source::open as open_source;

/// The frames that may be on their way to one receiver, unless `queue_depth` says otherwise.
pub(crate) const WINDOW: usize = 4;
pub(crate) const MOST_WORKERS: usize = 64;
/// How often each end says how it stands.
const BEAT: Duration = Duration::from_millis(100);
/// An end that has been silent for so long is gone.
const TIMEOUT: Duration = Duration::from_secs(3);
