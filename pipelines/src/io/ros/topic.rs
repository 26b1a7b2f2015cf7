//! Publishers and subscriptions of serialised messages, and waiting for them.

use std::ptr::null_mut;
use std::sync::Arc;
use std::time::Duration;

use super::node::Node;
use super::sys::{self, Handle, Library, Options, Serialized, c_string};
use crate::Error;
use crate::lock::lock;

#[derive(Clone, Copy)]
pub(super) struct Profile {
    pub(super) is_reliable: bool,
    pub(super) is_latched: bool,
    pub(super) depth: usize,
}

impl Profile {
    pub(super) const SENSOR_DATA: Self = Self { is_reliable: false, is_latched: false, depth: 5 };
    pub(super) const RELIABLE: Self = Self { is_reliable: true, is_latched: false, depth: 10 };

    fn of(self, mut options: Options) -> Options {
        options.history = sys::KEEP_LAST;
        options.depth = self.depth;
        options.reliability = if self.is_reliable { sys::RELIABLE } else { sys::BEST_EFFORT };
        if self.is_latched {
            options.durability = sys::TRANSIENT_LOCAL;
        }
        options
    }
}

/// A message in memory that ROS may grow.
pub(super) struct Buffer(pub(super) Serialized, &'static Library);

// SAFETY: it owns its memory, which is from `malloc`.
unsafe impl Send for Buffer {}

impl Buffer {
    pub(super) fn new(library: &'static Library) -> Self {
        Self(Serialized { buffer: null_mut(), length: 0, capacity: 0, allocator: library.allocator() }, library)
    }

    pub(super) fn bytes(&self) -> &[u8] {
        // SAFETY: ROS has written so many.
        unsafe { sys::slice(self.0.buffer, self.0.length) }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: its memory is from its own allocator, or is null.
        self.1.is_ok(unsafe { (self.1.rcl.rcutils_uint8_array_fini)(&mut self.0) });
    }
}

/// Tells of other ends whose QoS does not fit. Not every middleware has it.
struct Mismatches(Option<Box<Handle>>);

impl Mismatches {
    /// The policy in which the latest differed, if there has been one.
    fn latest(&self, library: &Library) -> Option<&'static str> {
        let mut status = [0; 8];
        // SAFETY: the event is initialised, and its status is three numbers.
        let taken = unsafe { (library.rcl.rcl_take_event)(self.0.as_ref()?, &mut status) };
        let [count, _, policy, ..] = status;
        (library.is_ok(taken) && count > 0).then_some(match policy {
            2 => "durability",
            4 => "deadline",
            8 => "liveliness",
            16 => "reliability",
            _ => "a policy",
        })
    }

    fn end(&mut self, library: &Library) {
        if let Some(event) = self.0.take() {
            // SAFETY: the event is initialised, and is not used again.
            library.is_ok(unsafe { (library.rcl.rcl_event_fini)(&event) });
        }
    }
}

pub(super) struct Publisher {
    node: Arc<Node>,
    handle: Box<Handle>,
    mismatches: Mismatches,
}

impl Publisher {
    pub(super) fn new(node: &Arc<Node>, topic: &str, schema: &str, profile: Profile) -> Result<Self, Error> {
        let library @ Library { rcl, .. } = node.library;
        let support = sys::type_support("message", schema)?;
        let name = c_string(topic)?;
        let handle = Handle::new();
        let event = Handle::new();
        // SAFETY: the handles are zeros, and the node is initialised and locked.
        let has_event = unsafe {
            let options = profile.of((rcl.rcl_publisher_get_default_options)());
            let made = (rcl.rcl_publisher_init)(&handle, &lock(&node.handle), support, name.as_ptr(), &options);
            library.check(made, || format!("publish {schema} on {topic:?}"))?;
            library.is_ok((rcl.rcl_publisher_event_init)(&event, &handle, sys::INCOMPATIBLE_QOS))
        };
        Ok(Self { node: node.clone(), handle, mismatches: Mismatches(has_event.then_some(event)) })
    }

    pub(super) fn publish(&self, message: &[u8]) -> Result<(), Error> {
        let library = self.node.library;
        // SAFETY: it is initialised, and only reads the message.
        let sent = unsafe {
            (library.rcl.rcl_publish_serialized_message)(&self.handle, &library.borrowed(message), null_mut())
        };
        library.check(sent, || "publish a message".into())
    }

    pub(super) fn has_subscriber(&self) -> bool {
        let mut count = 0;
        // SAFETY: it is initialised.
        let counted = unsafe { (self.node.library.rcl.rcl_publisher_get_subscription_count)(&self.handle, &mut count) };
        self.node.library.is_ok(counted) && count > 0
    }

    /// Whether its reliable subscribers have confirmed all so far, within `timeout`.
    pub(super) fn is_confirmed(&self, timeout: Duration) -> bool {
        const TIMED_OUT: i32 = 2;
        let library = self.node.library;
        // SAFETY: it is initialised.
        let waited = unsafe { (library.rcl.rcl_publisher_wait_for_all_acked)(&self.handle, timeout.as_nanos() as i64) };
        library.is_ok(waited) || waited != TIMED_OUT
    }

    pub(super) fn mismatch(&self) -> Option<&'static str> {
        self.mismatches.latest(self.node.library)
    }
}

impl Drop for Publisher {
    fn drop(&mut self) {
        let library = self.node.library;
        self.mismatches.end(library);
        // SAFETY: it is of this node, which is locked.
        library.is_ok(unsafe { (library.rcl.rcl_publisher_fini)(&self.handle, &lock(&self.node.handle)) });
    }
}

pub(super) struct Subscription {
    node: Arc<Node>,
    pub(super) handle: Box<Handle>,
    mismatches: Mismatches,
}

impl Subscription {
    pub(super) fn new(node: &Arc<Node>, topic: &str, schema: &str, profile: Profile) -> Result<Self, Error> {
        let library @ Library { rcl, .. } = node.library;
        let support = sys::type_support("message", schema)?;
        let name = c_string(topic)?;
        let handle = Handle::new();
        let event = Handle::new();
        // SAFETY: the handles are zeros, and the node is initialised and locked.
        let has_event = unsafe {
            let options = profile.of((rcl.rcl_subscription_get_default_options)());
            let made = (rcl.rcl_subscription_init)(&handle, &lock(&node.handle), support, name.as_ptr(), &options);
            library.check(made, || format!("subscribe to {schema} on {topic:?}"))?;
            library.is_ok((rcl.rcl_subscription_event_init)(&event, &handle, sys::INCOMPATIBLE_QOS))
        };
        Ok(Self { node: node.clone(), handle, mismatches: Mismatches(has_event.then_some(event)) })
    }

    /// Takes the oldest message, if there is one. It returns its publisher's number for it, where the middleware tells that.
    pub(super) fn take(&self, buffer: &mut Buffer) -> Option<u64> {
        let library = self.node.library;
        let mut info = [0; 32];
        // SAFETY: it is initialised, the buffer may be grown, and there is room for any `rmw_message_info_t`.
        let taken =
            unsafe { (library.rcl.rcl_take_serialized_message)(&self.handle, &mut buffer.0, &mut info, null_mut()) };
        // Two times come before it.
        library.is_ok(taken).then_some(info[2])
    }

    /// Those that it is matched with.
    pub(super) fn publishers(&self) -> usize {
        let mut count = 0;
        // SAFETY: it is initialised.
        self.node
            .library
            .is_ok(unsafe { (self.node.library.rcl.rcl_subscription_get_publisher_count)(&self.handle, &mut count) });
        count
    }

    pub(super) fn mismatch(&self) -> Option<&'static str> {
        self.mismatches.latest(self.node.library)
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let library = self.node.library;
        self.mismatches.end(library);
        // SAFETY: it is of this node, which is locked.
        library.is_ok(unsafe { (library.rcl.rcl_subscription_fini)(&self.handle, &lock(&self.node.handle)) });
    }
}

pub(super) struct WaitSet {
    node: Arc<Node>,
    handle: Box<Handle>,
}

impl WaitSet {
    /// With room for one subscription and so many `services`.
    pub(super) fn new(node: &Arc<Node>, services: usize) -> Result<Self, Error> {
        let library = node.library;
        let handle = Handle::new();
        // SAFETY: the handle is zeros, and the context is initialised.
        let made = unsafe {
            (library.rcl.rcl_wait_set_init)(&handle, 1, 0, 0, 0, services, 0, &node.context, library.allocator())
        };
        library.check(made, || "wait for messages".into()).map(|()| Self { node: node.clone(), handle })
    }

    /// Returns once one of them has something to take, or after `timeout`.
    pub(super) fn wait<'a>(
        &mut self,
        subscription: Option<&Subscription>,
        services: impl IntoIterator<Item = &'a Handle>,
        timeout: Duration,
    ) {
        let library @ Library { rcl, .. } = self.node.library;
        // SAFETY: all are initialised, and outlast the wait. The set is cleared before it is next used.
        unsafe {
            library.is_ok((rcl.rcl_wait_set_clear)(&self.handle));
            if let Some(subscription) = subscription {
                library.is_ok((rcl.rcl_wait_set_add_subscription)(&self.handle, &subscription.handle, null_mut()));
            }
            for service in services {
                library.is_ok((rcl.rcl_wait_set_add_service)(&self.handle, service, null_mut()));
            }
            library.is_ok((rcl.rcl_wait)(&self.handle, timeout.as_nanos() as i64));
        }
    }
}

impl Drop for WaitSet {
    fn drop(&mut self) {
        // SAFETY: it is initialised.
        self.node.library.is_ok(unsafe { (self.node.library.rcl.rcl_wait_set_fini)(&self.handle) });
    }
}
