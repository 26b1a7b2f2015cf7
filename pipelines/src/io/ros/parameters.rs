//! The services through which `ros2 param` reads and sets a node's parameters.

use std::ffi::c_void;
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;

use super::node::Node;
use super::sys::{self, Handle, Library, TypeSupport, c_string};
use super::topic::Buffer;
use super::value::ParameterValue;
use crate::Error;
use crate::io::bag::{Channel, Message, messages};
use crate::lock::lock;

pub(super) const SERVICES: [(&str, &str); 6] = [
    ("describe_parameters", "DescribeParameters"),
    ("get_parameter_types", "GetParameterTypes"),
    ("get_parameters", "GetParameters"),
    ("list_parameters", "ListParameters"),
    ("set_parameters", "SetParameters"),
    ("set_parameters_atomically", "SetParametersAtomically"),
];

pub(crate) struct Described {
    pub(crate) name: String,
    pub(crate) value: Value,
    pub(crate) description: String,
    pub(crate) is_read_only: bool,
}

/// What the services are about.
pub(crate) trait Parameters {
    fn all(&self) -> Vec<Described>;

    /// Sets all of them, or none.
    fn set(&self, values: &[(String, Value)]) -> Result<(), Error>;
}

/// A request or a response as a C struct, which only ROS's own code reads and writes.
struct Structure {
    memory: *mut c_void,
    support: TypeSupport,
    destroy: unsafe extern "C" fn(*mut c_void),
}

impl Structure {
    fn new(name: &str) -> Result<Self, Error> {
        let support = sys::type_support("message", name)?;
        // SAFETY: those are the types of the functions that are generated for every message.
        unsafe {
            let destroy = sys::generated("", name, "__destroy")?;
            let create: unsafe extern "C" fn() -> *mut c_void = sys::generated("", name, "__create")?;
            Ok(Self { memory: create(), support, destroy })
        }
    }
}

impl Drop for Structure {
    fn drop(&mut self) {
        // SAFETY: it is from the `create` that goes with this.
        unsafe { (self.destroy)(self.memory) }
    }
}

pub(super) struct Service {
    node: Arc<Node>,
    pub(super) handle: Box<Handle>,
    kind: &'static str,
    request: Structure,
    response: Structure,
}

fn encoded(response: impl Serialize) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    messages::encode(&response, &mut bytes).map(|()| bytes)
}

/// `SetParametersResult`.
fn set(parameters: &dyn Parameters, values: &[(String, ParameterValue)]) -> (bool, String) {
    let values: Vec<_> = values.iter().map(|(name, value)| (name.clone(), value.value())).collect();
    let reason = |error: Error| format!("{}; {}", error.message(), error.help().unwrap_or_default());
    parameters.set(&values).map_or_else(|error| (false, reason(error)), |()| (true, String::new()))
}

/// `ListParametersResult`.
fn list(all: &[Described], prefixes: &[String], depth: u64) -> (Vec<String>, Vec<String>) {
    let is_within = |rest: &str| depth == 0 || (rest.matches('.').count() as u64) < depth;
    let is_below =
        |name: &str, prefix: &String| name == prefix || name.strip_prefix(&format!("{prefix}.")).is_some_and(is_within);
    let is_listed =
        |name: &String| prefixes.is_empty() && is_within(name) || prefixes.iter().any(|prefix| is_below(name, prefix));
    let names: Vec<String> = all.iter().map(|parameter| parameter.name.clone()).filter(is_listed).collect();
    let mut stages: Vec<String> = names.iter().filter_map(|name| Some(name.rsplit_once('.')?.0.into())).collect();
    stages.dedup();
    (names, stages)
}

fn answer(kind: &str, request: &[u8], parameters: &dyn Parameters) -> Result<Vec<u8>, Error> {
    type Values = Vec<(String, ParameterValue)>;
    let channel = Channel::new("", kind, "cdr", None);
    let request = Message::logged(&channel, 0, request);
    let all = parameters.all();
    let find = |name: &String| all.iter().find(|parameter| parameter.name == *name);
    let value = |name: &String| find(name).map(|found| ParameterValue::new(&found.value)).unwrap_or_default();
    let names = || messages::decode::<Vec<String>>(&request);
    match kind {
        "GetParameters" => encoded(names()?.iter().map(value).collect::<Vec<_>>()),
        "GetParameterTypes" => encoded(names()?.iter().map(|name| value(name).kind).collect::<Vec<_>>()),
        "DescribeParameters" => {
            let describe = |name: String| {
                let description = find(&name).map(|found| found.description.clone()).unwrap_or_default();
                let is_read_only = find(&name).is_some_and(|found| found.is_read_only);
                let kind = value(&name).kind;
                // No constraints, any type, and two empty lists of ranges.
                (name, kind, description, "", is_read_only, true, [0_u32; 2])
            };
            encoded(names()?.into_iter().map(describe).collect::<Vec<_>>())
        }
        "ListParameters" => {
            let (prefixes, depth): (Vec<String>, u64) = messages::decode(&request)?;
            encoded(list(&all, &prefixes, depth))
        }
        "SetParameters" => {
            encoded(messages::decode::<Values>(&request)?.chunks(1).map(|one| set(parameters, one)).collect::<Vec<_>>())
        }
        _ => encoded(set(parameters, &messages::decode::<Values>(&request)?)),
    }
}

impl Service {
    pub(super) fn new(node: &Arc<Node>, (name, kind): (&str, &'static str)) -> Result<Self, Error> {
        let interface = format!("rcl_interfaces/srv/{kind}");
        let support = sys::type_support("service", &interface)?;
        let request = Structure::new(&format!("{interface}_Request"))?;
        let response = Structure::new(&format!("{interface}_Response"))?;
        let private = c_string(&format!("~/{name}"))?;
        let handle = Handle::new();
        let rcl = &node.library.rcl;
        // SAFETY: the handle is zeros, and the node is initialised and locked.
        let made = unsafe {
            let options = (rcl.rcl_service_get_default_options)();
            (rcl.rcl_service_init)(&handle, &lock(&node.handle), support, private.as_ptr(), &options)
        };
        node.library.check(made, || format!("offer {name}"))?;
        Ok(Self { node: node.clone(), handle, kind, request, response })
    }

    /// Answers a request, if one has come.
    pub(super) fn serve(&mut self, parameters: &dyn Parameters) -> Result<(), Error> {
        let library @ Library { rcl, .. } = self.node.library;
        let Self { handle, request, response, kind, .. } = self;
        let action = || format!("answer {kind}");
        let caller = Handle::new();
        let mut buffer = Buffer::new(library);
        // SAFETY: each structure is of the type of its support and of the service, and has been initialised.
        unsafe {
            if !library.is_ok((rcl.rcl_take_request)(handle, &caller, request.memory)) {
                return Ok(());
            }
            library.check((rcl.rmw_serialize)(request.memory, request.support, &mut buffer.0), action)?;
            let answer = answer(kind, buffer.bytes(), parameters)?;
            library
                .check((rcl.rmw_deserialize)(&library.borrowed(&answer), response.support, response.memory), action)?;
            library.check((rcl.rcl_send_response)(handle, &caller, response.memory), action)
        }
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        let library = self.node.library;
        // SAFETY: it is of this node, which is locked.
        library.is_ok(unsafe { (library.rcl.rcl_service_fini)(&self.handle, &lock(&self.node.handle)) });
    }
}
