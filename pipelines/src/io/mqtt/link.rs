//! The connection to a broker, on a thread of its own, and the messages that the broker has yet to confirm.

use std::collections::VecDeque;
use std::io::ErrorKind::InvalidData;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use planeflow::BackOff;
use rumqttc::{Client, ConnectReturnCode, ConnectionError, Event, Packet, QoS, TlsError};

use super::broker::{Broker, OFFLINE};
use crate::Error;
use crate::io::Progress;

/// The most messages that are on their way at once.
const WINDOW: usize = 16;
const MOST_BYTES: usize = 64 << 20;
const RETRIES: [Duration; 2] = [Duration::from_millis(100), Duration::from_secs(2)];
/// How long the broker gets to hear that we are leaving. Our will tells it otherwise.
const FAREWELL: Duration = Duration::from_millis(200);

pub(super) struct Message {
    pub(super) payload: Vec<u8>,
    /// Its events, or 1 for a list.
    pub(super) count: u64,
}

#[derive(Default)]
struct State {
    /// The oldest first. The first `sent` are on their way, and a broker confirms them in order.
    messages: VecDeque<Message>,
    sent: usize,
    bytes: usize,
    /// While it is connected.
    client: Option<Client>,
    /// How many messages have been confirmed, our status included.
    confirmed: u64,
    is_status_pending: bool,
    has_connected: bool,
    /// Why it is not connected.
    cause: Option<String>,
    /// A mistake that trying again would not mend.
    failure: Option<Error>,
    is_hurried: bool,
    is_closed: bool,
}

pub(super) struct Link {
    broker: Broker,
    state: Mutex<State>,
    changed: Condvar,
    pub(super) progress: Progress,
}

/// The cure for an error that shows the sink's own keys to be wrong.
fn cure(error: &ConnectionError) -> Option<&'static str> {
    use ConnectReturnCode::{BadUserNamePassword, NotAuthorized};
    let of_tls = "give the certificate of the broker's authority as `ca_file`, use the host name in the broker's own, and \
        check that the port has TLS";
    match error {
        ConnectionError::ConnectionRefused(BadUserNamePassword | NotAuthorized) => {
            Some("check the user and the password, as in `mqtts://USER:${PASSWORD}@HOST/TOPIC`")
        }
        ConnectionError::Tls(TlsError::Io(error)) => (error.kind() == InvalidData).then_some(of_tls),
        ConnectionError::Tls(_) => Some(of_tls),
        _ => None,
    }
}

impl Link {
    pub(super) fn start(broker: Broker, unit: &'static str) -> Result<Arc<Self>, Error> {
        let link =
            Arc::new(Self { broker, state: Mutex::default(), changed: Condvar::new(), progress: Progress::default() });
        link.progress.change(|delivery| delivery.unit = unit);
        let theirs = link.clone();
        std::thread::Builder::new()
            .name("mqtt".into())
            .spawn(move || theirs.keep_connected())
            .map_err(Error::no_thread)?;
        Ok(link)
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn wait(&self, time: Duration, goes_on: impl FnMut(&mut State) -> bool) -> MutexGuard<'_, State> {
        self.changed.wait_timeout_while(self.lock(), time, goes_on).unwrap_or_else(PoisonError::into_inner).0
    }

    /// Sends what the window has room for.
    fn pump(&self, state: &mut State) {
        while let Some((client, message)) = state.client.as_ref().zip(state.messages.get(state.sent))
            && state.sent < WINDOW
            && client.try_publish(&self.broker.topic, QoS::AtLeastOnce, false, &*message.payload).is_ok()
        {
            state.sent += 1;
        }
    }

    fn remove(&self, state: &mut State, index: usize) -> u64 {
        let Some(Message { payload, count }) = state.messages.remove(index) else { return 0 };
        state.bytes -= payload.len();
        self.progress.change(|delivery| delivery.waiting -= count);
        count
    }

    fn hear(&self, client: &Client, packet: Packet) {
        let state = &mut *self.lock();
        match packet {
            Packet::ConnAck(_) if state.is_closed => drop(client.try_disconnect()),
            Packet::ConnAck(_) => {
                if state.cause.take().is_some() {
                    log::warn!("the broker of {} is back", self.broker.address);
                }
                state.is_status_pending =
                    client.try_publish(&self.broker.status_topic, QoS::AtLeastOnce, true, "online").is_ok();
                state.client = Some(client.clone());
                state.has_connected = true;
                self.progress.change(|delivery| delivery.is_up = true);
            }
            Packet::PubAck(_) => {
                state.confirmed += 1;
                if !std::mem::take(&mut state.is_status_pending) && state.sent > 0 {
                    state.sent -= 1;
                    let count = self.remove(state, 0);
                    self.progress.change(|delivery| delivery.sent += count);
                }
            }
            _ => return,
        }
        self.pump(state);
        self.changed.notify_all();
    }

    /// Each connection has a new client, since what the last had not sent stays in our own queue.
    fn keep_connected(&self) {
        let mut back_off = BackOff::new(RETRIES);
        loop {
            let (client, mut connection) = Client::new(self.broker.options.clone(), 2 * WINDOW);
            connection.eventloop.network_options.set_tcp_nodelay(true);
            let error = connection.iter().find_map(|event| match event {
                Ok(Event::Incoming(packet)) => {
                    self.hear(&client, packet);
                    None
                }
                other => other.err(),
            });
            let mut state = self.lock();
            if state.client.take().is_some() {
                back_off = BackOff::new(RETRIES);
            }
            state.sent = 0;
            self.progress.change(|delivery| delivery.is_up = false);
            self.changed.notify_all();
            let Some(error) = error.filter(|_| !state.is_closed) else { return };
            let address = &self.broker.address;
            let cause = address.scrub(&error.to_string());
            if let Some(cure) = cure(&error).filter(|_| !state.has_connected) {
                state.failure = Some(Error::new(format!("cannot connect to {address}: {cause}"), cure));
                return;
            } else if state.cause.replace(cause.clone()).is_none() {
                log::warn!(
                    "the broker of {address} is away ({cause}); up to {} messages wait for it",
                    self.broker.backlog
                );
            }
            drop(state);
            if self.wait(back_off.wait(), |state| !state.is_closed && !std::mem::take(&mut state.is_hurried)).is_closed
            {
                return;
            }
        }
    }

    pub(super) fn check(&self) -> Result<(), Error> {
        self.lock().failure.clone().map_or(Ok(()), Err)
    }

    fn is_overfull(&self, state: &State) -> bool {
        state.messages.len() - state.sent > self.broker.backlog
            || state.bytes > MOST_BYTES && state.messages.len() > state.sent + 1
    }

    /// If it `may_lose` any, the oldest make room.
    pub(super) fn queue(&self, message: Message, may_lose: bool) {
        let state = &mut *self.lock();
        self.progress.change(|delivery| delivery.waiting += message.count);
        state.bytes += message.payload.len();
        state.messages.push_back(message);
        self.pump(state);
        while may_lose && self.is_overfull(state) {
            if let Some(lost) = self.progress.lose(self.remove(state, state.sent)) {
                let unit = self.progress.change(|delivery| delivery.unit);
                log::warn!(
                    "{} has lost {lost} {unit}(s), as its queue is full; `backlog` makes that longer",
                    self.broker.address
                );
            }
        }
    }

    /// Waits until `is_done`. False if it has failed, or nothing was confirmed for as long as `patience`.
    fn persist(&self, patience: Duration, is_done: impl Fn(&State) -> bool) -> bool {
        loop {
            let before = self.lock().confirmed;
            let state =
                self.wait(patience, |state| !is_done(state) && state.confirmed == before && state.failure.is_none());
            if is_done(&state) || state.confirmed == before {
                return is_done(&state);
            }
        }
    }

    pub(super) fn await_room(&self, patience: Duration) -> bool {
        self.persist(patience, |state| !self.is_overfull(state))
    }

    /// Waits until all is confirmed. If that fails, the rest is counted as lost.
    pub(super) fn drain(&self, patience: Duration) -> bool {
        self.lock().is_hurried = true;
        self.changed.notify_all();
        let is_done =
            self.persist(patience, |state| state.messages.is_empty() && (state.has_connected || state.cause.is_some()));
        let state = &mut *self.lock();
        while !state.messages.is_empty() {
            self.progress.lose(self.remove(state, 0));
        }
        state.sent = 0;
        is_done
    }

    /// What has not got to the broker, and why.
    pub(super) fn trouble(&self) -> String {
        let cause = self.lock().cause.clone().unwrap_or("it does not answer".into());
        let (count, unit) = self.progress.change(|delivery| (delivery.lost + delivery.waiting, delivery.unit));
        format!("{count} {unit}(s) did not get to {}: {cause}", self.broker.address)
    }

    pub(super) fn close(&self) {
        let mut state = self.lock();
        state.is_closed = true;
        if let Some(client) = &state.client {
            let _ = client
                .try_publish(&self.broker.status_topic, QoS::AtMostOnce, true, OFFLINE)
                .and(client.try_disconnect());
        }
        drop(state);
        self.changed.notify_all();
        drop(self.wait(FAREWELL, |state| state.client.is_some()));
    }
}
