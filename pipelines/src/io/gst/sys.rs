//! GStreamer's C interface, as 64-bit Linux lays it out since release 1.16.
//!
//! The crates for it link it, so that a program would not start without it.

use std::ffi::{c_char, c_void};
use std::sync::OnceLock;

use crate::dynamic::{self, functions};

pub(super) type Pointer = *mut c_void;
pub(super) type Text = *const c_char;
pub(super) type Notify = unsafe extern "C" fn(Pointer);
pub(super) type Probe = unsafe extern "C" fn(Pointer, *mut ProbeInfo, Pointer) -> u32;

pub(super) const NO_TIME: u64 = u64::MAX;
pub(super) const END_OF_STREAM: u32 = 1;
pub(super) const ERROR: u32 = 2;
pub(super) const CAPS_EVENT: u32 = 50 << 8 | 14;
pub(super) const TAG_EVENT: u32 = 80 << 8 | 30;
pub(super) const CORRUPTED: u32 = 1 << 8;
pub(super) const TOP_FIELD_FIRST: u32 = 1 << 21;

#[repr(C)]
pub(super) struct GError {
    codes: [u32; 2],
    pub(super) message: Text,
}

/// A message or an event.
#[repr(C)]
pub(super) struct Typed {
    object: [u64; 8],
    pub(super) kind: u32,
}

#[repr(C)]
pub(super) struct Buffer {
    before: [u64; 2],
    pub(super) flags: u32,
    between: [u64; 6],
    pub(super) shown: u64,
    decoded: u64,
    pub(super) duration: u64,
}

#[repr(C)]
pub(super) struct MapInfo {
    pub(super) memory: Pointer,
    flags: u32,
    pub(super) data: *const u8,
    pub(super) size: usize,
    rest: [u64; 9],
}

#[repr(C)]
pub(super) struct ProbeInfo {
    before: [u64; 2],
    pub(super) data: *mut Typed,
}

#[repr(C)]
pub(super) struct FormatInfo {
    number: u32,
    pub(super) name: Text,
    description: Text,
    pub(super) flags: u32,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Colorimetry {
    pub(super) range: i32,
    pub(super) matrix: i32,
    pub(super) transfer: i32,
    pub(super) primaries: i32,
}

#[repr(C)]
pub(super) struct VideoInfo {
    pub(super) format: *const FormatInfo,
    pub(super) interlacing: u32,
    flags: u32,
    pub(super) sides: [u32; 2],
    pub(super) bytes: usize,
    views_and_siting: [u32; 2],
    pub(super) colorimetry: Colorimetry,
    pub(super) aspect: [i32; 2],
    pub(super) rate: [i32; 2],
    pub(super) planes: Planes,
    multiview: [u32; 2],
    pub(super) field_order: u32,
    reserved: [u32; 5],
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Planes {
    pub(super) offsets: [usize; 4],
    pub(super) strides: [i32; 4],
}

#[repr(C)]
pub(super) struct VideoMeta {
    before: [u64; 6],
    pub(super) planes: Planes,
}

const _: () = assert!(size_of::<VideoInfo>() == 152 && size_of::<MapInfo>() == 104 && size_of::<Buffer>() == 96);

functions! {
    pub(super) struct Gst {
        g_error_free(*mut GError);
        g_free(Pointer);
        g_object_ref(Pointer) -> Pointer;
        g_object_ref_sink(Pointer) -> Pointer;
        g_object_set(Pointer, Text, ...);
        g_object_unref(Pointer);
        g_quark_from_string(Text) -> u32;
        g_signal_connect_data(Pointer, Text, *const c_void, Pointer, Option<Notify>, u32) -> u64;
        g_type_check_instance_is_a(Pointer, usize) -> i32;
        g_value_get_object(Pointer) -> Pointer;
        gst_app_sink_is_eos(Pointer) -> i32;
        gst_app_sink_try_pull_sample(Pointer, u64) -> Pointer;
        gst_app_src_end_of_stream(Pointer) -> i32;
        gst_app_src_get_current_level_bytes(Pointer) -> u64;
        gst_app_src_push_buffer(Pointer, *mut Buffer) -> i32;
        gst_bin_get_by_name(Pointer, Text) -> Pointer;
        gst_bin_iterate_recurse(Pointer) -> Pointer;
        gst_buffer_get_video_meta(*mut Buffer) -> *const VideoMeta;
        gst_buffer_map(*mut Buffer, *mut MapInfo, u32) -> i32;
        gst_buffer_new_wrapped_full(u32, *mut u8, usize, usize, usize, Pointer, Notify) -> *mut Buffer;
        gst_buffer_unmap(*mut Buffer, *mut MapInfo);
        gst_bus_timed_pop_filtered(Pointer, u64, u32) -> *mut Typed;
        gst_caps_from_string(Text) -> Pointer;
        gst_caps_to_string(Pointer) -> *mut c_char;
        gst_element_factory_find(Text) -> Pointer;
        gst_element_get_base_time(Pointer) -> u64;
        gst_element_get_bus(Pointer) -> Pointer;
        gst_element_get_factory(Pointer) -> Pointer;
        gst_element_get_static_pad(Pointer, Text) -> Pointer;
        gst_element_set_state(Pointer, u32) -> u32;
        gst_event_new_caps(Pointer) -> *mut Typed;
        gst_event_parse_caps(*mut Typed, *mut Pointer);
        gst_event_parse_tag(Pointer, *mut Pointer);
        gst_init_check(Pointer, Pointer, *mut *mut GError) -> i32;
        gst_iterator_foreach(Pointer, unsafe extern "C" fn(Pointer, Pointer), Pointer) -> u32;
        gst_iterator_free(Pointer);
        gst_message_parse_error(*mut Typed, *mut *mut GError, Pointer);
        gst_mini_object_get_qdata(Pointer, u32) -> Pointer;
        gst_mini_object_set_qdata(Pointer, u32, Pointer, Notify);
        gst_mini_object_unref(Pointer);
        gst_object_get_name(Pointer) -> *mut c_char;
        gst_pad_add_probe(Pointer, u32, Probe, Pointer, Option<Notify>) -> u64;
        gst_pad_get_sticky_event(Pointer, u32, u32) -> Pointer;
        gst_parse_launch_full(Text, Pointer, u32, *mut *mut GError) -> Pointer;
        gst_pipeline_get_type() -> usize;
        gst_sample_get_buffer(Pointer) -> *mut Buffer;
        gst_sample_get_caps(Pointer) -> Pointer;
        gst_sample_get_segment(Pointer) -> *const [u32; 30];
        gst_segment_to_stream_time(*const [u32; 30], u32, u64) -> u64;
        gst_tag_list_to_string(Pointer) -> *mut c_char;
        gst_util_set_object_arg(Pointer, Text, Text);
        gst_version_string() -> *mut c_char;
        gst_video_colorimetry_from_string(*mut Colorimetry, Text) -> i32;
        gst_video_colorimetry_to_string(*const Colorimetry) -> *mut c_char;
        gst_video_decoder_get_type() -> usize;
        gst_video_decoder_set_max_errors(Pointer, i32);
        gst_video_info_from_caps(*mut VideoInfo, Pointer) -> i32;
    }
}

static GST: OnceLock<Result<Gst, String>> = OnceLock::new();

/// Loads and starts it.
pub(super) fn load() -> Result<&'static Gst, &'static str> {
    let start = || {
        let gst = Gst::load(dynamic::open(&["libgstreamer-1.0.so.0", "libgstapp-1.0.so.0", "libgstvideo-1.0.so.0"])?)?;
        let none = std::ptr::null_mut();
        // SAFETY: each argument may be null.
        let has_started = unsafe { (gst.gst_init_check)(none, none, none.cast()) } != 0;
        has_started.then_some(gst).ok_or_else(|| "it did not start".to_owned())
    };
    GST.get_or_init(start).as_ref().map_err(String::as_str)
}

/// For code that holds one of its objects.
pub(super) fn gst() -> &'static Gst {
    load().expect("an object of GStreamer's shows that it has loaded")
}
