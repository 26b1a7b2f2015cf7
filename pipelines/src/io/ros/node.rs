//! The process's one node.

use std::collections::{BTreeSet, VecDeque};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use serde_json::Value;

use super::overrides;
use super::sys::{self, Handle, Library, NamesAndTypes, c_string};
use crate::Error;
use crate::io::bag::compose::as_time_of_day;
use crate::lock::lock;

const NAME: &std::ffi::CStr = c"planeflow";
/// More frames than are ever on their way to the sinks.
const REMEMBERED_STAMPS: usize = 256;

static NODE: Mutex<Weak<Node>> = Mutex::new(Weak::new());

#[derive(Default)]
struct SimulatedTime {
    now: Duration,
    /// Monotonic stamps, each with the time that it was given.
    given: VecDeque<(Duration, Duration)>,
}

pub(crate) struct Node {
    pub(super) library: &'static Library,
    pub(super) context: Box<Handle>,
    /// Making and ending its publishers, subscriptions and services is for one thread at a time.
    pub(super) handle: Mutex<Box<Handle>>,
    /// With its namespace.
    pub(crate) name: String,
    /// The parameters that its arguments set.
    pub(crate) overrides: Vec<(String, Value)>,
    simulated: Mutex<SimulatedTime>,
    /// The topics of `CameraInfo` that it reads or writes.
    pub(super) info_topics: Mutex<BTreeSet<String>>,
}

impl Node {
    /// `None` unless something holds it.
    pub(crate) fn existing() -> Option<Arc<Self>> {
        lock(&NODE).upgrade()
    }

    /// The one that there is, or else a new one with these `arguments`.
    pub(crate) fn open(arguments: &[String]) -> Result<Arc<Self>, Error> {
        let mut known = lock(&NODE);
        let node = known.upgrade().map_or_else(|| Self::new(arguments).map(Arc::new), Ok)?;
        *known = Arc::downgrade(&node);
        Ok(node)
    }

    fn new(arguments: &[String]) -> Result<Self, Error> {
        let library @ Library { rcl, .. } = sys::library()?;
        let owned = ["planeflow"].into_iter().chain(arguments.iter().map(String::as_str)).map(c_string);
        let owned = owned.collect::<Result<Vec<_>, _>>()?;
        let pointers: Vec<_> = owned.iter().map(|argument| argument.as_ptr()).collect();
        let context = Handle::new();
        let options = Handle::new();
        // SAFETY: the handles are zeros, and `rcl_init` copies the options and the arguments.
        unsafe {
            library.check((rcl.rcl_init_options_init)(&options, library.allocator()), || "start".into())?;
            let started = (rcl.rcl_init)(pointers.len() as i32, pointers.as_ptr(), &options, &context);
            let started = library.check(started, || "start".into());
            library.is_ok((rcl.rcl_init_options_fini)(&options));
            started?;
        }
        let mut node = Self {
            library,
            context,
            handle: Handle::new().into(),
            name: String::new(),
            overrides: Vec::new(),
            simulated: Mutex::default(),
            info_topics: Mutex::default(),
        };
        // SAFETY: the context is initialised, and begins with its arguments. The node's name lives as long as it does.
        unsafe {
            if (rcl.rcl_arguments_get_count_unparsed_ros)(&node.context) > 0 {
                let help = "write `-r FROM:=TO` or `-p NAME:=VALUE`, and put planeflow's own flags before `--ros-args`";
                return Err(Error::new("ROS does not know all that follows `--ros-args`", help));
            }
            let handle = lock(&node.handle);
            let options = (rcl.rcl_node_get_default_options)();
            let made = (rcl.rcl_node_init)(&handle, NAME.as_ptr(), c"".as_ptr(), &node.context, &options);
            library.check(made, || "make a node".into())?;
            node.name = sys::string((rcl.rcl_node_get_fully_qualified_name)(&handle));
        }
        node.overrides = overrides::of(&node)?;
        Ok(node)
    }

    /// The full name of `topic`, after its namespace and any remapping.
    pub(super) fn resolve(&self, topic: &str) -> Result<String, Error> {
        let Library { rcl, .. } = self.library;
        let name = c_string(topic)?;
        let mut resolved = std::ptr::null_mut();
        let allocator = self.library.allocator();
        // SAFETY: the node is initialised. The string is then ours, from `malloc`.
        unsafe {
            let found =
                (rcl.rcl_node_resolve_name)(&lock(&self.handle), name.as_ptr(), allocator, false, false, &mut resolved);
            self.library.check(found, || format!("use the topic {topic:?}"))?;
            let full = sys::string(resolved);
            libc::free(resolved.cast());
            Ok(full)
        }
    }

    /// Every topic that has a publisher or a subscriber, with its types.
    pub(super) fn topics(&self) -> Vec<(String, Vec<String>)> {
        let Library { rcl, .. } = self.library;
        // SAFETY: it starts as zeros, is read only once it is filled, and has types for each name.
        unsafe {
            let mut found: NamesAndTypes = std::mem::zeroed();
            let listed =
                (rcl.rcl_get_topic_names_and_types)(&lock(&self.handle), &self.library.allocator(), false, &mut found);
            if !self.library.is_ok(listed) {
                return Vec::new();
            }
            let names = found.names.to_vec();
            let types = sys::slice(found.types, names.len()).iter().map(|types| types.to_vec());
            let topics = names.into_iter().zip(types).collect();
            self.library.is_ok((rcl.rcl_names_and_types_fini)(&mut found));
            topics
        }
    }

    /// `topic` is a full name.
    pub(super) fn has_publisher(&self, topic: &str) -> bool {
        let Ok(topic) = c_string(topic) else { return false };
        let mut count = 0;
        // SAFETY: the node is initialised.
        let counted =
            unsafe { (self.library.rcl.rcl_count_publishers)(&lock(&self.handle), topic.as_ptr(), &mut count) };
        self.library.is_ok(counted) && count > 0
    }

    pub(super) fn uses_sim_time(&self) -> bool {
        self.overrides.iter().rfind(|(name, _)| name == "use_sim_time").is_some_and(|(_, value)| *value == true)
    }

    pub(super) fn set_sim_time(&self, now: Duration) {
        lock(&self.simulated).now = now;
    }

    /// ROS's time of a stamp on the monotonic clock.
    pub(super) fn time_of(&self, monotonic: Duration) -> Duration {
        if !self.uses_sim_time() {
            return as_time_of_day(monotonic);
        }
        let SimulatedTime { now, given } = &mut *lock(&self.simulated);
        if let Some(&(_, time)) = given.iter().rfind(|(stamp, _)| *stamp == monotonic) {
            return time;
        } else if given.len() == REMEMBERED_STAMPS {
            given.pop_front();
        }
        given.push_back((monotonic, *now));
        *now
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        let Library { rcl, .. } = self.library;
        // SAFETY: all that was made of it held it, and so is gone. A node that is still zeros may be ended.
        unsafe {
            self.library.is_ok((rcl.rcl_node_fini)(&lock(&self.handle)));
            self.library.is_ok((rcl.rcl_shutdown)(&self.context));
            self.library.is_ok((rcl.rcl_context_fini)(&self.context));
        }
    }
}
