//! GStreamer's objects, each of which holds a reference.

use std::ffi::{CStr, CString, c_char};
use std::ptr::{NonNull, null_mut};
use std::time::Duration;

use super::sys::{self, Pointer, gst};

/// A text with a zero in it, which no element takes, becomes an empty one.
pub(super) fn c_text(text: impl Into<Vec<u8>>) -> CString {
    CString::new(text).unwrap_or_default()
}

/// # Safety
///
/// `text` is null, or is ours to free.
pub(super) unsafe fn taken(text: *mut c_char) -> String {
    // SAFETY: as our caller promises.
    unsafe {
        let own = text.as_ref().map(|start| CStr::from_ptr(start).to_string_lossy().into_owned());
        (gst().g_free)(text.cast());
        own.unwrap_or_default()
    }
}

/// # Safety
///
/// `error` is null, or is ours to free.
pub(super) unsafe fn message_of(error: *mut sys::GError) -> Option<String> {
    // SAFETY: as our caller promises.
    unsafe {
        let message = CStr::from_ptr(error.as_ref()?.message).to_string_lossy().into_owned();
        (gst().g_error_free)(error);
        Some(message)
    }
}

/// An element, a pad, a bus or the like.
pub(super) struct Object(NonNull<std::ffi::c_void>);

// SAFETY: they have their own locks.
unsafe impl Send for Object {}
// SAFETY: as above.
unsafe impl Sync for Object {}

impl Drop for Object {
    fn drop(&mut self) {
        // SAFETY: the reference is ours.
        unsafe { (gst().g_object_unref)(self.pointer()) };
    }
}

/// Changes the caps that pass a pad, in their written form.
type Rewrite = Box<dyn Fn(&str) -> Option<String> + Send + Sync>;

/// Frees what `Box::into_raw` gave.
pub(super) unsafe extern "C" fn free<T>(boxed: Pointer) {
    // SAFETY: it was registered with a box of that type.
    drop(unsafe { Box::from_raw(boxed.cast::<T>()) });
}

unsafe extern "C" fn rewrite(_pad: Pointer, info: *mut sys::ProbeInfo, change: Pointer) -> u32 {
    const PASS_ON: u32 = 1;
    // SAFETY: the probe sees only events, and owns the reference to the one that it sees.
    unsafe {
        let event = (*info).data;
        let mut caps = null_mut();
        if (*event).kind == sys::CAPS_EVENT {
            (gst().gst_event_parse_caps)(event, &mut caps);
            let changed = (*change.cast::<Rewrite>())(&taken((gst().gst_caps_to_string)(caps)));
            if let Some(caps) = changed.and_then(|text| Counted::caps(&text)) {
                (*info).data = (gst().gst_event_new_caps)(caps.pointer());
                (gst().gst_mini_object_unref)(event.cast());
            }
        }
    }
    PASS_ON
}

impl Object {
    /// # Safety
    ///
    /// `pointer` is null, or is an object with a reference that is ours.
    pub(super) unsafe fn own(pointer: Pointer) -> Option<Self> {
        NonNull::new(pointer).map(Self)
    }

    /// # Safety
    ///
    /// `pointer` is an object.
    pub(super) unsafe fn share(pointer: Pointer) -> Self {
        // SAFETY: as our caller promises.
        unsafe { Self(NonNull::new_unchecked((gst().g_object_ref)(pointer))) }
    }

    pub(super) fn pointer(&self) -> Pointer {
        self.0.as_ptr()
    }

    pub(super) fn is_a(&self, kind: unsafe extern "C" fn() -> usize) -> bool {
        // SAFETY: the object is alive.
        unsafe { (gst().g_type_check_instance_is_a)(self.pointer(), kind()) != 0 }
    }

    /// Sets a property from its written form, if it has that property.
    pub(super) fn set(&self, name: &CStr, value: &str) {
        // SAFETY: the object is alive, and the call checks the rest.
        unsafe { (gst().gst_util_set_object_arg)(self.pointer(), name.as_ptr(), c_text(value).as_ptr()) };
    }

    /// Sets the `location` of a file's or a camera's element, in which no character is special.
    pub(super) fn set_location(&self, location: &[u8]) {
        // SAFETY: that property is a string, and the list ends with null.
        unsafe {
            (gst().g_object_set)(self.pointer(), c"location".as_ptr(), c_text(location).as_ptr(), null_mut::<u8>())
        };
    }

    /// The name of an element's factory.
    pub(super) fn factory(&self) -> String {
        // SAFETY: it is an element, whose factory lives for good.
        unsafe {
            let factory = NonNull::new((gst().gst_element_get_factory)(self.pointer()));
            factory.map(|factory| taken((gst().gst_object_get_name)(factory.as_ptr()))).unwrap_or_default()
        }
    }

    /// Of a bin.
    pub(super) fn child(&self, name: &CStr) -> Option<Self> {
        // SAFETY: it gives a reference, or null.
        unsafe { Self::own((gst().gst_bin_get_by_name)(self.pointer(), name.as_ptr())) }
    }

    /// All the elements that a bin has now.
    pub(super) fn elements(&self) -> Vec<Self> {
        unsafe extern "C" fn add(value: Pointer, all: Pointer) {
            // SAFETY: the value holds an element, and `all` is the list below.
            unsafe { (*all.cast::<Vec<Object>>()).push(Object::share((gst().g_value_get_object)(value))) };
        }
        let mut all: Vec<Self> = Vec::new();
        // SAFETY: the iterator is ours, and the list outlives the call.
        unsafe {
            let iterator = (gst().gst_bin_iterate_recurse)(self.pointer());
            (gst().gst_iterator_foreach)(iterator, add, (&raw mut all).cast());
            (gst().gst_iterator_free)(iterator);
        }
        all
    }

    /// Of an element.
    pub(super) fn pad(&self, name: &CStr) -> Option<Self> {
        // SAFETY: it gives a reference, or null.
        unsafe { Self::own((gst().gst_element_get_static_pad)(self.pointer(), name.as_ptr())) }
    }

    /// Shows `change` all the caps that pass this pad, and passes on what it gives in their place.
    pub(super) fn rewrite_caps(&self, change: impl Fn(&str) -> Option<String> + Send + Sync + 'static) {
        const DOWNSTREAM_EVENTS: u32 = 1 << 6;
        let change = Box::into_raw(Box::new(Box::new(change) as Rewrite)).cast();
        // SAFETY: the pad owns the box from now on.
        unsafe { (gst().gst_pad_add_probe)(self.pointer(), DOWNSTREAM_EVENTS, rewrite, change, Some(free::<Rewrite>)) };
    }

    /// The tags that have passed this pad, in their written form.
    pub(super) fn tags(&self) -> String {
        // SAFETY: each event is ours until its list has been read.
        let list = |index| unsafe {
            let event = Counted(NonNull::new((gst().gst_pad_get_sticky_event)(self.pointer(), sys::TAG_EVENT, index))?);
            let mut tags = null_mut();
            (gst().gst_event_parse_tag)(event.pointer(), &mut tags);
            Some(taken((gst().gst_tag_list_to_string)(tags)))
        };
        (0..).map_while(list).collect()
    }

    /// # Safety
    ///
    /// `handler` has the signal's type, and `free` suits `data`.
    pub(super) unsafe fn connect(
        &self,
        signal: &CStr,
        handler: *const std::ffi::c_void,
        data: Pointer,
        free: Option<sys::Notify>,
    ) {
        // SAFETY: as our caller promises.
        unsafe { (gst().g_signal_connect_data)(self.pointer(), signal.as_ptr(), handler, data, free, 0) };
    }

    /// From an `appsink`.
    pub(super) fn pull(&self, timeout: Duration) -> Option<Sample> {
        // SAFETY: it gives a reference, or null.
        let sample = unsafe { (gst().gst_app_sink_try_pull_sample)(self.pointer(), timeout.as_nanos() as u64) };
        Sample::map(Counted(NonNull::new(sample)?))
    }

    /// Whether an `appsink` has given its last sample.
    pub(super) fn is_at_end(&self) -> bool {
        // SAFETY: the element is alive.
        unsafe { (gst().gst_app_sink_is_eos)(self.pointer()) != 0 }
    }

    /// The bytes that wait in an `appsrc`.
    pub(super) fn level(&self) -> usize {
        // SAFETY: the element is alive.
        unsafe { (gst().gst_app_src_get_current_level_bytes)(self.pointer()) as usize }
    }

    /// Gives an `appsrc` a buffer, with its time and its duration unless the element is to stamp it. False if it takes no more.
    pub(super) fn push(&self, Parcel { bytes, owner }: Parcel, times: Option<[Duration; 2]>) -> bool {
        let owner = Box::into_raw(Box::new(owner)).cast();
        // SAFETY: the owner keeps the bytes until the buffer is freed, and the element takes our reference.
        unsafe {
            let wrap = gst().gst_buffer_new_wrapped_full;
            let buffer = wrap(0, bytes.cast().as_ptr(), bytes.len(), 0, bytes.len(), owner, free::<Box<dyn Send>>);
            if let Some([shown, duration]) = times {
                (*buffer).shown = shown.as_nanos() as u64;
                (*buffer).duration = duration.as_nanos() as u64;
            }
            (gst().gst_app_src_push_buffer)(self.pointer(), buffer) == 0
        }
    }
}

/// The contents of a buffer for GStreamer, and what keeps them alive.
pub(super) struct Parcel {
    pub(super) bytes: NonNull<[u8]>,
    pub(super) owner: Box<dyn Send>,
}

/// Caps, a sample, an event or a message.
pub(super) struct Counted(pub(super) NonNull<std::ffi::c_void>);

impl Counted {
    pub(super) fn caps(text: &str) -> Option<Self> {
        // SAFETY: it gives a reference, or null.
        NonNull::new(unsafe { (gst().gst_caps_from_string)(c_text(text).as_ptr()) }).map(Self)
    }

    pub(super) fn pointer(&self) -> Pointer {
        self.0.as_ptr()
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        // SAFETY: the reference is ours.
        unsafe { (gst().gst_mini_object_unref)(self.pointer()) };
    }
}

/// A frame, whose buffer is mapped.
pub(super) struct Sample {
    sample: Counted,
    buffer: *mut sys::Buffer,
    mapped: Box<sys::MapInfo>,
}

// SAFETY: nobody writes a buffer that has been handed over.
unsafe impl Send for Sample {}

impl Sample {
    fn map(sample: Counted) -> Option<Self> {
        const READ: u32 = 1;
        // SAFETY: the sample keeps its buffer alive, and zeros are a `MapInfo`.
        unsafe {
            let buffer = NonNull::new((gst().gst_sample_get_buffer)(sample.pointer()))?.as_ptr();
            let mut mapped: Box<sys::MapInfo> = Box::new(std::mem::zeroed());
            ((gst().gst_buffer_map)(buffer, &mut *mapped, READ) != 0).then(|| Self { sample, buffer, mapped })
        }
    }

    pub(super) fn caps(&self) -> String {
        // SAFETY: the sample keeps its caps alive, and null is written as such.
        unsafe { taken((gst().gst_caps_to_string)((gst().gst_sample_get_caps)(self.sample.pointer()))) }
    }

    pub(super) fn has_flag(&self, flag: u32) -> bool {
        // SAFETY: the buffer is alive.
        unsafe { (*self.buffer).flags & flag != 0 }
    }

    /// Its own strides and offsets, if it has any.
    pub(super) fn planes(&self) -> Option<sys::Planes> {
        // SAFETY: the buffer is alive, and keeps its meta.
        unsafe { (gst().gst_buffer_get_video_meta)(self.buffer).as_ref() }.map(|meta| meta.planes)
    }

    /// When it is shown, and the same from the start of its stream.
    pub(super) fn times(&self) -> [Option<Duration>; 2] {
        const TIME: u32 = 3;
        const FORMAT_WORD: usize = 6;
        // SAFETY: the sample keeps its buffer and its segment alive.
        let times = unsafe {
            let shown = (*self.buffer).shown;
            let segment = (gst().gst_sample_get_segment)(self.sample.pointer()).as_ref();
            let segment = segment.filter(|segment| segment[FORMAT_WORD] == TIME);
            [shown, segment.map_or(sys::NO_TIME, |segment| (gst().gst_segment_to_stream_time)(segment, TIME, shown))]
        };
        times.map(|time| (time != sys::NO_TIME).then(|| Duration::from_nanos(time)))
    }

    /// What its memory keeps under `name` from one frame to the next, and drops just before it is freed.
    ///
    /// # Safety
    ///
    /// Each name always has one type, and only one reference to it is alive at a time.
    pub(super) unsafe fn kept<T: Default + Send>(&mut self, name: &CStr) -> &mut T {
        // SAFETY: the memory is alive while it is mapped, and the rest our caller promises.
        unsafe {
            let key = (gst().g_quark_from_string)(name.as_ptr());
            let mut kept = (gst().gst_mini_object_get_qdata)(self.mapped.memory, key);
            if kept.is_null() {
                kept = Box::into_raw(Box::<T>::default()).cast();
                (gst().gst_mini_object_set_qdata)(self.mapped.memory, key, kept, free::<T>);
            }
            &mut *kept.cast()
        }
    }
}

impl AsRef<[u8]> for Sample {
    fn as_ref(&self) -> &[u8] {
        if self.mapped.size == 0 {
            &[]
        } else {
            // SAFETY: that much is mapped until this is dropped.
            unsafe { std::slice::from_raw_parts(self.mapped.data, self.mapped.size) }
        }
    }
}

impl Drop for Sample {
    fn drop(&mut self) {
        // SAFETY: it was mapped with that.
        unsafe { (gst().gst_buffer_unmap)(self.buffer, &mut *self.mapped) };
    }
}
