//! The calls of `rcl` and `rmw` that we use, which have been the same since Humble.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::sync::OnceLock;

use crate::dynamic::{self, functions};
use crate::{Error, ErrorKind};

pub(super) const KEEP_LAST: u32 = 1;
pub(super) const RELIABLE: u32 = 1;
pub(super) const BEST_EFFORT: u32 = 2;
pub(super) const TRANSIENT_LOCAL: u32 = 1;
/// The event, of publishers and of subscriptions.
pub(super) const INCOMPATIBLE_QOS: c_int = 2;

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Allocator([usize; 5]);

/// Room for any of `rcl`'s handles, all of which start as zeros. It stays put once it is initialised.
#[repr(C)]
pub(super) struct Handle(std::cell::UnsafeCell<[usize; 32]>);

// SAFETY: `rcl`'s handles belong to no thread. Those that are shared are only read, or are used under a lock.
unsafe impl Sync for Handle {}

impl Handle {
    pub(super) fn new() -> Box<Self> {
        Box::new(Self([0; 32].into()))
    }
}

/// Room for any kind of options. Those of a publisher and of a subscription begin with the QoS.
#[repr(C)]
pub(super) struct Options {
    pub(super) history: u32,
    pub(super) depth: usize,
    pub(super) reliability: u32,
    pub(super) durability: u32,
    rest: std::mem::MaybeUninit<[u64; 128]>,
}

#[repr(C)]
pub(super) struct Serialized {
    pub(super) buffer: *mut u8,
    pub(super) length: usize,
    pub(super) capacity: usize,
    pub(super) allocator: Allocator,
}

#[repr(C)]
pub(super) struct Strings {
    size: usize,
    data: *const *const c_char,
    allocator: Allocator,
}

#[repr(C)]
pub(super) struct NamesAndTypes {
    pub(super) names: Strings,
    pub(super) types: *const Strings,
}

#[repr(C)]
struct ErrorText([u8; 1024]);

type Ret = c_int;
pub(super) type TypeSupport = *const c_void;
type Text = *const c_char;
type Any = *mut c_void;

functions! {
    pub(super) struct Rcl {
        rcutils_get_default_allocator() -> Allocator;
        rcutils_reset_error();
        rcutils_uint8_array_fini(*mut Serialized) -> Ret;
        rcl_init_options_init(&Handle, Allocator) -> Ret;
        rcl_init_options_fini(&Handle) -> Ret;
        rcl_init(c_int, *const Text, &Handle, &Handle) -> Ret;
        rcl_shutdown(&Handle) -> Ret;
        rcl_context_fini(&Handle) -> Ret;
        rcl_arguments_get_count_unparsed_ros(&Handle) -> c_int;
        rcl_arguments_get_param_overrides(&Handle, *mut Any) -> Ret;
        rcl_yaml_node_struct_fini(Any);
        rcl_node_get_default_options() -> Options;
        rcl_node_init(&Handle, Text, Text, &Handle, &Options) -> Ret;
        rcl_node_fini(&Handle) -> Ret;
        rcl_node_get_fully_qualified_name(&Handle) -> Text;
        rcl_node_resolve_name(&Handle, Text, Allocator, bool, bool, *mut *mut c_char) -> Ret;
        rcl_get_topic_names_and_types(&Handle, &Allocator, bool, *mut NamesAndTypes) -> Ret;
        rcl_names_and_types_fini(*mut NamesAndTypes) -> Ret;
        rcl_count_publishers(&Handle, Text, *mut usize) -> Ret;
        rcl_publisher_get_default_options() -> Options;
        rcl_publisher_init(&Handle, &Handle, TypeSupport, Text, &Options) -> Ret;
        rcl_publisher_fini(&Handle, &Handle) -> Ret;
        rcl_publisher_event_init(&Handle, &Handle, c_int) -> Ret;
        rcl_publisher_get_subscription_count(&Handle, *mut usize) -> Ret;
        rcl_publisher_wait_for_all_acked(&Handle, i64) -> Ret;
        rcl_publish_serialized_message(&Handle, &Serialized, Any) -> Ret;
        rcl_subscription_get_default_options() -> Options;
        rcl_subscription_init(&Handle, &Handle, TypeSupport, Text, &Options) -> Ret;
        rcl_subscription_fini(&Handle, &Handle) -> Ret;
        rcl_subscription_event_init(&Handle, &Handle, c_int) -> Ret;
        rcl_subscription_get_publisher_count(&Handle, *mut usize) -> Ret;
        rcl_take_serialized_message(&Handle, *mut Serialized, *mut [u64; 32], Any) -> Ret;
        rcl_take_event(&Handle, *mut [u32; 8]) -> Ret;
        rcl_event_fini(&Handle) -> Ret;
        rcl_service_get_default_options() -> Options;
        rcl_service_init(&Handle, &Handle, TypeSupport, Text, &Options) -> Ret;
        rcl_service_fini(&Handle, &Handle) -> Ret;
        rcl_take_request(&Handle, &Handle, Any) -> Ret;
        rcl_send_response(&Handle, &Handle, Any) -> Ret;
        rcl_wait_set_init(&Handle, usize, usize, usize, usize, usize, usize, &Handle, Allocator) -> Ret;
        rcl_wait_set_fini(&Handle) -> Ret;
        rcl_wait_set_clear(&Handle) -> Ret;
        rcl_wait_set_add_subscription(&Handle, &Handle, *mut usize) -> Ret;
        rcl_wait_set_add_service(&Handle, &Handle, *mut usize) -> Ret;
        rcl_wait(&Handle, i64) -> Ret;
        rmw_serialize(Any, TypeSupport, *mut Serialized) -> Ret;
        rmw_deserialize(&Serialized, TypeSupport, Any) -> Ret;
    }
}

pub(super) struct Library {
    pub(super) rcl: Rcl,
    error_text: unsafe extern "C" fn() -> ErrorText,
}

pub(super) fn library() -> Result<&'static Library, Error> {
    static LIBRARY: OnceLock<Result<Library, String>> = OnceLock::new();
    let load = || {
        let libraries = dynamic::open(&["librcl.so"])?;
        // SAFETY: that is its type in the header.
        let error_text = unsafe { dynamic::find(libraries, "rcutils_get_error_string") }?;
        Ok(Library { rcl: Rcl::load(libraries)?, error_text })
    };
    LIBRARY.get_or_init(load).as_ref().map_err(|why| {
        let help = "run `source /opt/ros/DISTRO/setup.bash` first, with Humble or a later one as DISTRO";
        Error::new(format!("ROS 2 is not in this environment: {why}"), help).with_kind(ErrorKind::Unavailable)
    })
}

impl Library {
    /// Whether a call succeeded. If not, ROS's message is dropped, or it would be printed at the next.
    pub(super) fn is_ok(&self, returned: Ret) -> bool {
        self.check(returned, String::new).is_ok()
    }

    pub(super) fn check(&self, returned: Ret, action: impl FnOnce() -> String) -> Result<(), Error> {
        if returned == 0 {
            return Ok(());
        }
        // SAFETY: they touch only this thread's own error.
        let text = unsafe {
            let text = (self.error_text)();
            (self.rcl.rcutils_reset_error)();
            text
        };
        let text = CStr::from_bytes_until_nul(&text.0).unwrap_or_default().to_string_lossy();
        let cause = text.split(", at ").next().unwrap_or_default();
        Err(Error::new(format!("ROS cannot {}: {cause}", action()), "check its names, and `--ros-args`"))
    }

    pub(super) fn allocator(&self) -> Allocator {
        // SAFETY: it has no conditions.
        unsafe { (self.rcl.rcutils_get_default_allocator)() }
    }

    /// For calls that only read it.
    pub(super) fn borrowed(&self, bytes: &[u8]) -> Serialized {
        let length = bytes.len();
        Serialized { buffer: bytes.as_ptr().cast_mut(), length, capacity: length, allocator: self.allocator() }
    }
}

/// The function that ROS generates for the interface `name`, which is as `sensor_msgs/msg/Image`.
///
/// # Safety
///
/// `T` is its type.
pub(super) unsafe fn generated<T: Copy>(prefix: &str, name: &str, suffix: &str) -> Result<T, Error> {
    let package = name.split('/').next().unwrap_or_default();
    let symbol = format!("{prefix}{}{suffix}", name.replace('/', "__"));
    let library = dynamic::open(&[&format!("lib{package}__rosidl_typesupport_c.so")]);
    // SAFETY: as our caller promises.
    library.and_then(|library| unsafe { dynamic::find(library, &symbol) }).map_err(|why| {
        let help = format!("install it, as by `apt install ros-$ROS_DISTRO-{}`", package.replace('_', "-"));
        Error::new(format!("this ROS has no {name}: {why}"), help).with_kind(ErrorKind::Unavailable)
    })
}

/// `kind` is "message" or "service".
pub(super) fn type_support(kind: &str, name: &str) -> Result<TypeSupport, Error> {
    let prefix = format!("rosidl_typesupport_c__get_{kind}_type_support_handle__");
    // SAFETY: each of these takes nothing, and gives a pointer to a static.
    unsafe { generated::<unsafe extern "C" fn() -> TypeSupport>(&prefix, name, "").map(|get| get()) }
}

pub(super) fn c_string(text: &str) -> Result<CString, Error> {
    CString::new(text).map_err(|_| Error::new(format!("{text:?} holds a zero byte"), "remove that"))
}

/// # Safety
///
/// `text` is a C string.
pub(super) unsafe fn string(text: Text) -> String {
    // SAFETY: as our caller promises.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into()
}

/// # Safety
///
/// `first` points to `count` values, unless that is 0.
pub(super) unsafe fn slice<'a, T>(first: *const T, count: usize) -> &'a [T] {
    // SAFETY: as our caller promises.
    if count == 0 { &[] } else { unsafe { std::slice::from_raw_parts(first, count) } }
}

impl Strings {
    /// # Safety
    ///
    /// ROS has filled it.
    pub(super) unsafe fn to_vec(&self) -> Vec<String> {
        // SAFETY: it then has so many C strings.
        unsafe { slice(self.data, self.size).iter().map(|&text| string(text)).collect() }
    }
}
